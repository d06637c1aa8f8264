"""The one training loop: steps, validation, early stopping and checkpoints."""

import math
import os
import time
from dataclasses import asdict, dataclass, field

import numpy as np
import torch

from bench.data.impressions import Impressions
from bench.errors import BenchError
from bench.evaluation.accuracy import mean_auc
from bench.model import FitContext, checked_scores
from bench.training import checkpoint, parallel
from bench.training.sampling import ClickSampler
from bench.training.trainable import Trainable

_SAVING_SHARE = 0.05


@dataclass
class _Progress:
    step: int = 0
    examples: int = 0
    train_seconds: float = 0.0
    loop_seconds: float = 0.0
    loss_sum: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    validated: list[float] = field(default_factory=list)
    """The AUC sums of the finished shards of a validation under way."""

    @property
    def checks_since_best(self) -> int:
        return len(self.curve) - 1 - int(np.argmax([point["auc"] for point in self.curve])) if self.curve else 0


class Training:
    """Leaves the model with the weights that did best on validation."""

    def __init__(self, model: Trainable, train: Impressions, validation: Impressions, context: FitContext):
        self.model, self.config, self.context = model, model.config, context
        self.sampler = ClickSampler(
            train, model.training_clicks(train), model.clicks_per_step, self.config.negatives, model.seed
        )
        judged = np.flatnonzero(model.validation_rows(validation))
        self.validation = validation.take(judged).sample(self.config.validation_sample)
        if not len(self.validation):
            raise BenchError("The validation data has no usable impression with both a click and a non-click.")
        self.full_length = self.config.epochs * self.sampler.steps_per_epoch
        self.length = min(self.full_length, self.config.max_steps or self.full_length)
        self.optimizers = model.optimizers()
        self.rates = [[group["lr"] for group in optimizer.param_groups] for optimizer in self.optimizers]
        self.file = context.checkpoints and context.checkpoints / "training.safetensors"
        restored = self.file and checkpoint.restore(self.file, model.network, self.optimizers)
        self.best, self.progress = (restored[0], _Progress(**restored[1])) if restored else ({}, _Progress())
        self.loss = parallel.shared(model.network, model.loss)
        self.losses: list[torch.Tensor] = []
        self.interval = float(os.environ.get("NEWSBENCH_CHECKPOINT_SECONDS", 50))
        self.earlier_seconds, self.started = self.progress.loop_seconds, time.perf_counter()
        self.next_save = self.started + self.interval

    def run(self) -> None:
        progress = self.progress
        every = min(self.config.validate_every or self.length, self.sampler.steps_per_epoch)
        while True:
            self.context.progress(progress.step, self.length)
            due = progress.step == self.length or (progress.step > 0 and progress.step % every == 0)
            if due and not (progress.curve and progress.curve[-1]["step"] == progress.step):
                self._validate()
            stalled = progress.checks_since_best >= self.config.patience
            if stalled or progress.step == self.length:
                break
            self._save_if_due()
            self._step()
        self.model.network.load_state_dict(self.best)
        self.context.report.update(
            train_seconds=progress.train_seconds,
            fit_examples=progress.examples,
            resumed_seconds=self.earlier_seconds,
            steps=progress.step,
            cut_short=not stalled and self.length < self.full_length,
            curve=progress.curve,
        )

    def _step(self) -> None:
        start, model, step = time.perf_counter(), self.model, self.progress.step
        # Seeding each step afresh leaves no generator state to save.
        torch.manual_seed(np.random.SeedSequence([model.seed, step, parallel.rank()]).generate_state(1)[0])
        examples = self.sampler.examples(step)
        model.network.train()
        with model.hardware.autocast():
            loss = self.loss(examples)
        loss.backward()
        if model.gradient_clip:
            torch.nn.utils.clip_grad_norm_(model.network.parameters(), model.gradient_clip, foreach=True)
        for optimizer, rates in zip(self.optimizers, self.rates, strict=True):
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * model.schedule(step, self.length)
            optimizer.step()
            optimizer.zero_grad()
        self.losses.append(loss.detach())
        self.progress.step += 1
        self.progress.examples += len(examples)
        self.progress.train_seconds += time.perf_counter() - start
        if not loss.is_cuda or len(self.losses) >= 50:  # reading a loss makes the host wait for a GPU
            self._collect_losses()

    def _collect_losses(self) -> None:
        start = time.perf_counter()
        for loss in self.losses:
            self.progress.loss_sum += loss.item()
        self.losses.clear()
        self.progress.train_seconds += time.perf_counter() - start
        if not math.isfinite(self.progress.loss_sum):
            raise BenchError(f"The loss is NaN or infinite by step {self.progress.step}. Try a lower learning_rate.")

    def _validate(self) -> None:
        self._collect_losses()
        progress, model = self.progress, self.model
        if parallel.rank() == 0:
            for rows in model.shards(self.validation.requests())[len(progress.validated) :]:
                self._save_if_due()
                part = self.validation.take(rows)
                scores = checked_scores(model, part.requests())
                progress.validated.append(mean_auc(part.candidates, scores, part.labels) * len(part))
        auc = parallel.from_leader(sum(progress.validated) / len(self.validation))
        steps = progress.step - (progress.curve[-1]["step"] if progress.curve else 0)
        progress.curve.append({"step": progress.step, "loss": progress.loss_sum / steps, "auc": auc})
        progress.loss_sum, progress.validated = 0.0, []
        if progress.checks_since_best == 0:
            self.best = checkpoint.snapshot(model.network)

    def _save_if_due(self) -> None:
        start = time.perf_counter()
        if self.file is None or start < self.next_save or parallel.rank() > 0:
            return
        self._collect_losses()
        self.progress.loop_seconds = self.earlier_seconds + start - self.started
        checkpoint.save(self.file, self.model.network, self.optimizers, self.best, asdict(self.progress))
        end = time.perf_counter()
        self.next_save = end + max(self.interval, (end - start) / _SAVING_SHARE)
