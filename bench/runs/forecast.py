"""Saying how long a run will take."""

import logging
from collections import defaultdict
from contextlib import suppress

from bench.runs.plan import Job
from bench.runs.session import Session

log = logging.getLogger(__name__)
_WORTH_ANNOUNCING = 30


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} seconds"


def announce(jobs: list[Job], session: Session) -> None:
    seconds: dict[str, float] = defaultdict(float)
    for job in jobs:
        with suppress(Exception):  # the job itself will fail, and say why
            fitting, scoring = job.instance().expected_seconds(session.split)
            fitted = session.store.fit(job.fit_key(session.split.training_fingerprint)).exists()
            seconds[job.name] += scoring if fitted else fitting + scoring
    if (total := sum(seconds.values())) > _WORTH_ANNOUNCING:
        longest = max(seconds, key=lambda name: seconds[name])
        log.warning(
            "Expect roughly %s on this machine, less with early stopping; %s is the longest (%s). To shorten "
            "it: --test-sample N, --set all.max_steps=N, --set all.validation_sample=N, or fewer --models. "
            "After a stop, the same command goes on.",
            *(duration(total), longest, duration(seconds[longest])),
        )
