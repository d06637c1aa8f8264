"""How long a torch model will take, from a few timed steps."""

from dataclasses import dataclass

import numpy as np

from bench.data.impressions import Impressions, Requests
from bench.data.splits import Split
from bench.model import FitContext
from bench.timing import seconds_of
from bench.training.loop import Training
from bench.training.trainable import Trainable

_FEWEST_STEPS = 10
_FEWEST_PAIRS = 1000
_MOST_STEPS_TIMED = 4
_SECONDS_OF_TIMING = 0.4
_COPIES = 4


def _articles_in(part: Requests) -> int:
    return int(part.article_mask().sum())


@dataclass(frozen=True)
class _ScoringPace:
    """In seconds."""

    per_pair: float
    per_article: float = 0.0
    per_new_article: float = 0.0
    """What frozen encoders take, once."""

    @staticmethod
    def of(model: Trainable, split: Split) -> "_ScoringPace":
        if model.encodes_articles_once:  # the first call may load an encoder
            model.score(split.train.trial(1, model.inputs))
        for count in (16, 64) if model.encodes_articles_once else (2, 8, 32, 128):
            if (
                first := seconds_of(model.score, few := split.test.trial(count, model.inputs))
            ) > _SECONDS_OF_TIMING / 4:
                break
        again, pairs, articles = seconds_of(model.score, few), len(few.labels), _articles_in(few)
        if not model.encodes_articles_once:
            return _ScoringPace(again / pairs)
        copied = seconds_of(model.score, few.take(np.tile(np.arange(len(few)), 1 + _COPIES)))
        per_pair = min(max(copied - again, 0) / _COPIES, again) / pairs
        return _ScoringPace(per_pair, (again - per_pair * pairs) / articles, max(first - again, 0) / articles)

    def seconds(self, part: Impressions) -> float:
        return self.per_pair * len(part.labels) + self.per_article * _articles_in(part)


def _step_seconds(model: Trainable, few: Impressions) -> list[float]:
    """The first step also prepares text and memory."""
    training, seconds = Training(model, few, few, FitContext()), list[float]()

    def step() -> None:
        training.step()
        model.hardware.wait()

    while len(seconds) <= _MOST_STEPS_TIMED and sum(seconds[1:]) < _SECONDS_OF_TIMING:
        seconds.append(seconds_of(step))
    return seconds


def timed_forecast(model: Trainable, split: Split, trains: bool = True) -> tuple[float, float]:
    """Seconds of fitting, were it not to stop early, and of scoring."""
    config = model.config
    steps_per_pass = max(1, int(split.train.labels.sum()) // model.clicks_per_step)
    steps = min(config.epochs * steps_per_pass, config.max_steps or np.inf) if trains else 0
    if steps < _FEWEST_STEPS and len(split.test.labels) < _FEWEST_PAIRS:
        return 0.0, 0.0
    few = split.train.trial(8 * model.clicks_per_step, model.inputs)
    building = seconds_of(model.build_seeded, few)
    first, *later = _step_seconds(model, few) if trains else (0.0, 0.0)
    pace, step = _ScoringPace.of(model, split), min(later)
    validations = np.ceil(steps / min(steps_per_pass, config.validate_every or np.inf))
    validating = validations * pace.seconds(split.validation.sample(config.validation_sample))
    encoding = pace.per_new_article * len(split.articles)
    return float(building + first + encoding + steps * step + validating), building + pace.seconds(split.test)
