"""Which impressions each slice holds."""

import numpy as np

from bench.evaluation.names import SLICES
from bench.evaluation.truth import Truth


def slice_masks(truth: Truth) -> dict[str, np.ndarray]:
    """Masks over the judgeable impressions, always from the true history."""
    clicks, read = truth.candidates.filter(truth.labels.values == 1), truth.history_lengths
    everything = np.ones(len(truth), bool)
    masks = {
        "all": everything,
        "no-history": everything,
        "cold-users": read == 0,
        "new-articles": clicks.sum(truth.catalogue.trained[clicks.values]) == 0,
        "history-1-5": (read >= 1) & (read <= 5),
        "history-6-20": (read >= 6) & (read <= 20),
        "history-21+": read >= 21,
    }
    if truth.catalogue.has_categories:
        diverse = clicks.sum(truth.diverse(clicks))
        masks |= {"diverse": diverse == clicks.lengths, "personal": diverse == 0}
    return {name: masks[name][truth.judgeable] for name in SLICES if name in masks}
