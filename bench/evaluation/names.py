"""What is measured unless the user asks for more, by name. Light enough for the command line to import."""

CUTOFFS = (5, 10)
VIEWS = ("all", "no-history")

METRICS = (
    *("auc", "mrr", "mrr-first", "hr", "ndcg", "recall", "precision"),
    *("gini", "topic", "new", "diverse", "tradeoff", "entropy", "calibration"),
    *("ild", "serendipity", "novelty", "coverage", "freshness"),
)
"""The order of ours. Other installed metrics follow."""
SLICES = (
    *("cold-users", "all", "no-history", "diverse", "personal", "new-articles"),
    *("fresh-articles", "head-articles", "tail-articles", "history-1-5", "history-6-20", "history-21+"),
)
COSTS = (
    "fit_seconds",
    "train_seconds",
    "fit_examples",
    "score_seconds",
    "scored_pairs",
    "peak_memory_mb",
    "parameters",
)
