"""The training of a torch model."""

import math
import time

import numpy as np
import torch

from bench.data.impressions import Impressions
from bench.errors import BenchError
from bench.evaluation.accuracy import auc_of
from bench.model import FitContext, checked_scores
from bench.training import checkpoint, parallel
from bench.training.checkpoint import Tensors, prefixed, under
from bench.training.sampling import ClickSampler
from bench.training.stopping import Budget, EarlyStopping, Validation
from bench.training.trainable import Trainable

_LOSSES_AT_ONCE = 50


class Training(EarlyStopping):
    """Leaves the model with the weights that did best on validation."""

    def __init__(self, model: Trainable, train: Impressions, validation: Impressions, context: FitContext):
        self.model, config = model, model.config
        clicks = model.training_clicks(train)
        self.sampler = ClickSampler(
            train, clicks, model.clicks_per_step, config.negatives, model.seed, model.clicks_together
        )
        judged = np.flatnonzero(model.validation_rows(validation))
        self.validation = validation.take(judged).sample(config.validation_sample)
        if not len(self.validation) and not context.refit:
            raise BenchError("The validation data has no usable impression with both a click and a non-click.")
        epoch = self.sampler.steps_per_epoch
        every = min(config.validate_every or epoch, epoch)
        budget = Budget(config.epochs * epoch, config.max_steps, every, config.patience, config.required_gain, epoch)
        super().__init__(budget, context)
        self.optimizers = model.optimizers()
        self.rates = [[group["lr"] for group in optimizer.param_groups] for optimizer in self.optimizers]
        self.loss: parallel.Loss = model.loss
        self.best: Tensors = {}
        self.unread_losses: list[torch.Tensor] = []
        self.loss_sum = 0.0
        self.shard_aucs: list[np.ndarray] = []
        """Of the finished shards of a validation under way."""

    def run(self) -> None:
        with parallel.shared(self.model.network, self.model.loss) as self.loss:
            super().run()
        self.model.network.load_state_dict(self.best)

    def step(self) -> None:
        model, step = self.model, self.progress.step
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
                group["lr"] = rate * model.schedule(step, self.budget.length)
            optimizer.step()
            optimizer.zero_grad()
        self.unread_losses.append(loss.detach())
        self.progress.step += 1
        self.progress.examples += len(examples)
        if loss.is_cpu or len(self.unread_losses) >= _LOSSES_AT_ONCE:  # reading makes the host wait for a GPU
            self._read_losses()

    def _read_losses(self) -> None:
        for loss in self.unread_losses:
            self.loss_sum += loss.item()
        self.unread_losses.clear()
        if not math.isfinite(self.loss_sum):
            raise BenchError(f"The loss is NaN or infinite by step {self.progress.step}. Try a lower learning_rate.")

    def _await_steps(self) -> None:
        """The time that a GPU still needs for steps already sent belongs to training."""
        start = time.perf_counter()
        self._read_losses()
        self.progress.train_seconds += time.perf_counter() - start

    def validate(self) -> Validation:
        self._await_steps()
        if parallel.rank() == 0:
            for rows in self.model.shards(self.validation.requests())[len(self.shard_aucs) :]:
                self.save_if_due()
                part = self.validation.take(rows)
                scores = checked_scores(self.model, part.requests())
                self.shard_aucs.append(auc_of(part.candidates, scores, part.labels))
        aucs = np.concatenate(parallel.from_leader(self.shard_aucs))
        loss = self.loss_sum / (self.progress.step - self.progress.validated_at)
        self.loss_sum, self.shard_aucs = 0.0, []
        return Validation(aucs, {"loss": loss})

    def keep_as_best(self) -> None:
        self.best = checkpoint.snapshot(self.model.network)

    def state(self) -> Tensors:
        self._await_steps()
        state = prefixed("network", checkpoint.snapshot(self.model.network)) | prefixed("best", self.best)
        for number, optimizer in enumerate(self.optimizers):
            state |= prefixed(f"optimizer {number}", checkpoint.optimizer_state(optimizer))
        state |= {f"shard/{number}": torch.tensor(aucs) for number, aucs in enumerate(self.shard_aucs)}
        return state | {"loss sum": torch.tensor(self.loss_sum, dtype=torch.float64)}

    def restore(self, state: Tensors) -> None:
        self.model.network.load_state_dict(under("network", state))
        self.best = under("best", state)
        for number, optimizer in enumerate(self.optimizers):
            checkpoint.restore_optimizer(optimizer, under(f"optimizer {number}", state))
        shards = under("shard", state)
        self.shard_aucs = [shards[str(number)].numpy() for number in range(len(shards))]
        self.loss_sum = float(state["loss sum"])
