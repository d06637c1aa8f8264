"""Metrics by their definitions, one impression at a time."""

import math
from collections import Counter
from itertools import permutations

import numpy as np
from sklearn.metrics import roc_auc_score

CUTOFFS = (1, 3, 5, 10, 50)


def of_ranking(labels):
    """Accuracy of labels that are already in ranked order."""
    ranks = [rank for rank, label in enumerate(labels, 1) if label]
    others = [rank for rank, label in enumerate(labels, 1) if not label]
    values = {
        "auc": sum(rank < other for rank in ranks for other in others) / len(ranks) / len(others),
        "mrr": sum(1 / rank for rank in ranks) / len(ranks),
        "mrr-first": 1 / ranks[0],
    }
    for k in CUTOFFS:
        values[f"recall@{k}"] = sum(labels[:k]) / sum(labels)
        values[f"precision@{k}"] = sum(labels[:k]) / k
        ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(k, len(ranks)) + 1))
        values[f"hr@{k}"] = float(ranks[0] <= k)
        values[f"ndcg@{k}"] = sum(1 / math.log2(rank + 1) for rank in ranks if rank <= k) / ideal
    return values


def over_tie_orders(scores, labels):
    """The mean over every order in which ties could be broken."""
    pairs = list(zip(scores, labels, strict=True))
    orders = Counter(
        tuple(label for _, label in sorted(order, key=lambda pair: -pair[0])) for order in permutations(pairs)
    )
    values = [of_ranking(order) for order in orders]
    return {name: np.average([value[name] for value in values], weights=list(orders.values())) for name in values[0]}


def diversity(ranked_categories, read_categories):
    values = {}
    for k in CUTOFFS:
        top = ranked_categories[:k]
        values[f"gini@{k}"] = 1 - sum((count / len(top)) ** 2 for count in Counter(top).values())
        values[f"topic@{k}"] = len(set(top))
        values[f"new@{k}"] = sum(category not in read_categories[-5:] for category in top)
        values[f"diverse@{k}"] = sum(category not in read_categories[-4:] for category in top)
    return values


def mind_metrics(scores, labels):
    """What MIND's official scorer does per impression: scikit-learn's AUC, then MRR and nDCG with numpy."""
    ranked = labels[np.argsort(-scores)]
    places = np.arange(1, len(ranked) + 1)
    gains, best = ranked / np.log2(places + 1), np.sort(ranked)[::-1] / np.log2(places + 1)
    ndcg = [gains[:k].sum() / best[:k].sum() for k in (5, 10)]
    return roc_auc_score(labels, scores), (ranked / places).sum() / ranked.sum(), *ndcg
