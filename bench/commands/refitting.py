"""Training a stored model again on all labelled data, for as long as validation chose."""

import logging
from collections.abc import Callable

import numpy as np

from bench.commands.trained import Trained
from bench.data.impressions import Impressions
from bench.data.splits import Split, holding_out
from bench.execution.worker import fit_model, stored_weights
from bench.files import key_of
from bench.model import FitContext, Recommender, Refit
from bench.store.records import FitReport

log = logging.getLogger(__name__)


def _chosen(report: FitReport) -> Refit | None:
    return Refit(report.chosen_step, report.steps_per_pass) if report.chosen_step else None


def refitted(trained: Trained, until: int, progress: Callable[[int, int], None]) -> tuple[Recommender, str]:
    """The model and a name for its weights. Only impressions from before `until`, or from training, are learned."""
    dataset, refit = trained.experiment.dataset, _chosen(trained.job.fit)
    earlier = dataset.dev.take(slice(0, int(np.searchsorted(dataset.dev.times, until)) * dataset.dev.labelled))
    labelled = Impressions.concatenate([dataset.train, earlier])
    nothing = labelled.take(slice(0, 0))
    if refit is None and trained.job.fit.curve:
        log.warning("%s does not say how long validation chose, so it chooses again on the latest tenth.", trained.name)
    train, validation = (labelled, nothing) if refit else holding_out(labelled)
    split = Split(train, validation, nothing, nothing)
    key = key_of("refit", trained.job.fit_key, trained.job.weights, split.training_fingerprint, split.contexts)
    folder = trained.store.fit(key)
    with folder.lock():
        if not folder.exists():
            log.info("Training %s again, on %s impressions.", trained.name, f"{len(train):,}")
            folder.reset()
            fit_model(
                model := trained.unfitted(), split, context := FitContext(folder.unfinished, progress, refit=refit)
            )
            (folder.path / "model").mkdir()
            model.save(folder.path / "model")
            stored_weights(folder, context.report | {"saved": True})
        weights = folder.verified().weights
    (model := trained.unfitted()).load(folder.path / "model")
    return model, weights
