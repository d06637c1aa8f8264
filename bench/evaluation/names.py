"""What is measured, by name. Light enough for the command line to import."""

CUTOFFS = (5, 10)
VIEWS = ("all", "no-history")


def _at_cutoffs(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}@{k}" for name in names for k in CUTOFFS)


ACCURACY = ("auc", "mrr", "mrr-first", *_at_cutoffs("hr", "ndcg"))
DIVERSITY = _at_cutoffs("gini", "topic", "new", "diverse")
METRICS = (*ACCURACY, *DIVERSITY, "tradeoff")
COSTS = (
    "fit_seconds",
    "train_seconds",
    "fit_examples",
    "score_seconds",
    "scored_pairs",
    "peak_memory_mb",
    "parameters",
)

DEFINITIONS = {
    "auc": "The share of (click, non-click) pairs that are in the right order; a tie counts half.",
    "mrr": "The mean of 1 / rank over all clicks, as in MIND's official scorer.",
    "mrr-first": "1 / rank of the first click.",
    "hr@k": "1 if any click is in the top k.",
    "ndcg@k": "Binary gain with a log2 discount, against the best possible top k.",
    "gini@k": "1 minus the sum of squared category shares in the top k.",
    "topic@k": "Distinct categories in the top k.",
    "new@k": "Articles in the top k whose category is not among those of the last 5 clicks.",
    "diverse@k": "The same for the last 4 clicks.",
    "tradeoff": "The harmonic mean of mean nDCG@k and mean Gini@k, averaged over k = 5 and 10.",
}

SLICES = {
    "cold-users": "Impressions whose history is empty.",
    "all": "Every test impression.",
    "no-history": "Every test impression again, with history and user id hidden from the model.",
    "diverse": "Impressions whose clicks all lie outside the categories of the last 4 clicks.",
    "personal": "Impressions whose clicks all lie inside those categories.",
    "new-articles": "Impressions whose clicked articles never appear in training.",
    "history-1-5": "Impressions with 1 to 5 clicks of history.",
    "history-6-20": "Impressions with 6 to 20 clicks of history.",
    "history-21+": "Impressions with more.",
}


def view_of(slice_name: str) -> str:
    return slice_name if slice_name in VIEWS else "all"
