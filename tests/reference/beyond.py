"""The metrics beyond accuracy, and the re-rankers, by their definitions. An event is a time, articles and labels."""

import math
from collections import Counter
from itertools import combinations, product
from statistics import fmean, pstdev

import numpy as np
from scipy.spatial.distance import cosine, jensenshannon


def clicks_before(events, time):
    return Counter(
        one for when, shown, labels in events if when < time for one, y in zip(shown, labels, strict=True) if y
    )


def age(events, article, time):
    return (time - min(when for when, shown, _ in events if article in shown)) / 3600


def of_list(top, history, time, events, categories, vectors):
    """NaN where a metric is undefined."""
    listed, read = Counter(categories[one] for one in top), Counter(categories[one] for one in history)
    kinds, clicks = sorted(set(categories)), clicks_before(events, time)

    def mean_distance(pairs):
        distances = [cosine(vectors[one], vectors[other]) for one, other in pairs]
        return fmean(distances) if distances else math.nan

    entropy = -sum(count / len(top) * math.log(count / len(top)) for count in listed.values())
    return {
        "ild": mean_distance(combinations(top, 2)),
        "serendipity": mean_distance(product(top, history)),
        "novelty": fmean(-math.log2((clicks[one] + 1) / (clicks.total() + 1)) for one in top),
        "entropy": entropy / math.log(len(kinds)) if len(kinds) > 1 else math.nan,
        "calibration": jensenshannon([listed[c] for c in kinds], [read[c] for c in kinds], 2) if history else math.nan,
        "freshness": fmean(age(events, one, time) for one in top),
    }


def slices_of(clicked, time, events):
    clicks = clicks_before(events, time)
    popular = [bool(clicks) and clicks[one] > np.percentile(list(clicks.values()), 65) for one in clicked]
    return {
        "fresh-articles": all(age(events, one, time) < 6 for one in clicked),
        "head-articles": all(popular),
        "tail-articles": not any(popular),
    }


def standard(scores):
    return [(score - fmean(scores)) / pstdev(scores) if len(set(scores)) > 1 else 0.0 for score in scores]


def mmr(chosen, scores, weight, vectors, **_):
    likeness = max((1 - cosine(vectors[chosen[-1]], vectors[one]) for one in chosen[:-1]), default=0)
    return (1 - weight) * scores[chosen[-1]] - weight * likeness


def calibrated(chosen, scores, weight, categories, read, **_):
    listed, divergence = [categories[one] for one in chosen], 0.0
    for category in set(read):
        p, q = read.count(category) / len(read), listed.count(category) / len(listed)
        divergence += p * math.log(p / (0.99 * q + 0.01 * p))
    return (1 - weight) * sum(scores[one] for one in chosen) - weight * divergence


def dpp(chosen, scores, weight, vectors, **_):
    r = np.diag([math.exp((1 - weight) / (2 * weight) * scores[one]) for one in chosen])
    likeness = np.array([[1 - cosine(vectors[one], vectors[other]) / 2 for other in chosen] for one in chosen])
    return np.linalg.slogdet(r @ likeness @ r).logabsdet


def regret(order, objective, scores, **context):
    """By how much the worst choice in this order falls short of the best one that was open."""
    values = standard(scores)
    return max(
        max(objective([*order[:place], other], values, **context) for other in order[place:])
        - objective(order[: place + 1], values, **context)
        for place in range(len(order))
    )
