"""Timing a model's training beside that of its plain version."""

from itertools import count

import torch

import bench
from bench.planning.loading import load_class
from bench.planning.registry import ModelRef
from bench.timing import seconds_of
from bench.training.loop import Training
from tests.reference.modern import EVERY_PLAIN
from tests.reference.t5 import PlainT5, pairs_of


def report(work, ours, other=None):
    ratio = f"{other:10,.1f} {ours / other:7.1f}x" if other else ""
    print(f"{work:62} {ours:11,.1f} {ratio}", flush=True)


def unbuilt(name, **settings):
    """With those of the settings that the model has."""
    kind = load_class(ModelRef.find(name))
    return kind(kind.Config(**{key: value for key, value in settings.items() if key in kind.Config.model_fields}))


def training_of(model, split):
    parts = [part.seen_by(model.inputs, split.training_log) for part in (split.train, split.validation)]
    model.build_seeded(parts[0])
    return Training(model, *parts, bench.FitContext())


def step_rate(step, steps, hardware):
    def run():
        for _ in range(steps):
            step()
        hardware.wait()

    run()  # the first ones allocate the optimiser's state and grow the heap
    return steps / seconds_of(run)


def clicks_per_second(training, steps):
    return training.model.clicks_per_step * step_rate(training.step, steps, training.model.hardware)


def plain_clicks_per_second(name, training, articles, steps):
    model, numbers = training.model, count()
    device = model.hardware.device
    if name in EVERY_PLAIN:
        with device:
            network = EVERY_PLAIN[name](model, articles)
        loss = network.loss
    else:
        plain = PlainT5(model.config.backbone)
        network = plain.model

        def loss(examples):
            return plain.loss(*pairs_of(model.explain(examples), model.config.negatives), model.config.lambda_)

    optimizer = torch.optim.Adam(network.to(device).train().parameters(), 3e-4)

    def step():
        with device:
            loss(training.sampler.examples(next(numbers))).backward()
        optimizer.step()
        optimizer.zero_grad()

    return model.clicks_per_step * step_rate(step, steps, model.hardware)
