"""The one course of a training, for networks and trees alike: steps, validations, early stopping and resuming."""

import json
import os
import time
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import torch

from bench import charges
from bench.model import FitContext, Refit
from bench.training import checkpoint, parallel
from bench.training.checkpoint import Tensors

_SAVING_SHARE = 0.05


@dataclass(frozen=True)
class Budget:
    """In steps."""

    full_length: int
    max_steps: int | None
    validate_every: int
    patience: int
    required_gain: float = 0.0
    """By how many standard errors a validation must beat the best so far."""
    steps_per_pass: int | None = None
    """None if a step takes in all the data."""

    def stretched(self, refit: Refit) -> tuple["Budget", int]:
        """For more data: the same passes over it. Also gives the step that corresponds to the chosen one."""
        factor = self.steps_per_pass / refit.steps_per_pass if self.steps_per_pass and refit.steps_per_pass else 1
        longer = replace(self, max_steps=self.max_steps and round(self.max_steps * factor))
        return longer, min(longer.length, max(1, round(refit.steps * factor)))

    @property
    def length(self) -> int:
        return min(self.full_length, self.max_steps or self.full_length)


@dataclass
class Progress:
    step: int = 0
    examples: int = 0
    train_seconds: float = 0.0
    loop_seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    """Each validation's `step` and `auc`, and whatever else it measured."""
    checks_since_best: int = 0
    chosen_step: int | None = None

    @property
    def validated_at(self) -> int:
        return int(self.curve[-1]["step"]) if self.curve else 0


@dataclass(frozen=True)
class Validation:
    aucs: np.ndarray
    """One per impression, always in the same order."""
    others: dict[str, float] = field(default_factory=dict)


class EarlyStopping(ABC):
    """Learns until validation AUC has stalled or the budget is spent, and goes on from a checkpoint if there is one."""

    def __init__(self, budget: Budget, context: FitContext) -> None:
        self.budget, self.last_step = budget.stretched(context.refit) if context.refit else (budget, budget.length)
        self.context, self.progress = context, Progress()
        self.file = context.checkpoints and context.checkpoints / "training.safetensors"
        self._best_aucs = np.zeros(0)
        self._interval = float(os.environ.get("NEWSBENCH_CHECKPOINT_SECONDS", 50))

    @abstractmethod
    def step(self) -> None:
        """Learn a little more, and add to the progress's `step` and `examples`."""

    @abstractmethod
    def validate(self) -> Validation: ...

    @abstractmethod
    def keep_as_best(self) -> None: ...

    @abstractmethod
    def state(self) -> Tensors:
        """All that `restore` needs to go on exactly from here."""

    @abstractmethod
    def restore(self, state: Tensors) -> None: ...

    def run(self) -> None:
        self._resume()
        progress, budget = self.progress, self.budget
        while True:
            self.context.progress(progress.step, self.last_step)
            due = progress.step == self.last_step or progress.step % budget.validate_every == 0
            if due and progress.step > progress.validated_at and not self.context.refit:
                self._judge(self.validate())
            stalled = progress.checks_since_best >= budget.patience
            if stalled or progress.step == self.last_step:
                break
            self.save_if_due()
            start = charges.clock()
            self.step()
            progress.train_seconds += charges.clock() - start
        if self.context.refit:
            self.keep_as_best()
        self.context.report.update(
            train_seconds=progress.train_seconds,
            fit_examples=progress.examples,
            resumed_seconds=self._earlier_seconds,
            steps=progress.step,
            chosen_step=progress.chosen_step,
            steps_per_pass=budget.steps_per_pass,
            cut_short=not stalled and budget.length < budget.full_length,
            curve=progress.curve,
        )

    def _judge(self, found: Validation) -> None:
        progress = self.progress
        if not progress.curve or self._is_gain(found.aucs - self._best_aucs):
            progress.checks_since_best, progress.chosen_step, self._best_aucs = 0, progress.step, found.aucs
            self.keep_as_best()
        else:
            progress.checks_since_best += 1
        progress.curve.append({"step": progress.step, "auc": float(found.aucs.mean())} | found.others)

    def _is_gain(self, differences: np.ndarray) -> bool:
        standard_error = differences.std() / np.sqrt(max(len(differences) - 1, 1))
        return bool(differences.mean() > max(self.budget.required_gain * standard_error, 1e-12))

    def _resume(self) -> None:
        if self.file and (stored := checkpoint.read(self.file)):
            self.progress = Progress(**json.loads(checkpoint.tensor_as_text(stored.pop("progress"))))
            self._best_aucs = stored.pop("best aucs").numpy()
            self.restore(stored)
        self._earlier_seconds, self._started = self.progress.loop_seconds, time.perf_counter()
        self._next_save = self._started + self._interval

    def save_if_due(self) -> None:
        start = time.perf_counter()
        if self.file is None or start < self._next_save or parallel.rank() > 0:
            return
        state = self.state() | {"best aucs": torch.tensor(self._best_aucs)}
        self.progress.loop_seconds = self._earlier_seconds + start - self._started
        checkpoint.write(self.file, state | {"progress": checkpoint.text_as_tensor(json.dumps(asdict(self.progress)))})
        end = time.perf_counter()
        self._next_save = end + max(self._interval, (end - start) / _SAVING_SHARE)
