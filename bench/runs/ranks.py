"""Runs under `torchrun`. Rank 0 does the run and all writing; the others only help it to train."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.model import Recommender
    from bench.runs.plan import Job


def active() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_follower() -> bool:
    return active() and int(os.environ["RANK"]) > 0


@contextmanager
def joined() -> Iterator[None]:
    if not active():
        yield
        return
    import torch.distributed as dist

    from bench.training.parallel import from_leader

    # Followers wait while the leader scores, which may take days.
    dist.init_process_group("gloo", timeout=timedelta(days=30))
    yield
    if not is_follower():
        from_leader(None)
    dist.destroy_process_group()


def invite(job: "Job", model: "Recommender", checkpoints: Path) -> None:
    """Have the followers join a training that is about to start."""
    if active():
        from bench.training.parallel import from_leader
        from bench.training.recommender import TorchRecommender

        if isinstance(model, TorchRecommender):
            from_leader((job, checkpoints.resolve()))


def follow(fit: Callable[["Job", Path], None]) -> None:
    from bench.training.parallel import from_leader

    while invitation := from_leader(None):
        fit(*invitation)
