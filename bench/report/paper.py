"""Tables 2 and 3 of Li, Zhang and Malthouse (2023), "PBNR: Prompt-based News Recommender System"."""

from collections.abc import Mapping
from typing import Any

SECTION = "Published (Li et al. 2023); different data, not comparable"

_TABLE_2 = """
mostpop       .2699 .4899 .2906 .3510 .2699 .4899 .2906 .3510
recentpop     .2704 .4939 .2924 .3519 .2704 .4939 .2924 .3519
lstur         .2522 .4715 .2712 .3352 .2143 .4027 .2258 .2842
tanr          .2918 .5519 .3241 .3876 .2180 .3905 .2232 .2855
nrms          .2847 .5253 .3101 .3763 .2501 .4600 .2669 .3289
naml          .2943 .5426 .3235 .3870 .2180 .3905 .2232 .2855
pbnr-1-1      .2924 .5450 .3218 .3862 .2308 .4458 .2472 .3107
pbnr-1-1-star .3084 .5574 .3387 .4012 .2469 .4888 .2721 .3322
pbnr-2-1      .3048 .5521 .3341 .3971 .2602 .4839 .2790 .3464
"""
_TABLE_3 = """
mostpop       .4899 .2906 .3510 .6716 .7675 3.6178 5.8699 2.7593 5.4906 .4437
recentpop     .4939 .2925 .3519 .6695 .7664 3.5924 5.8734 2.7331 5.4630 .4447
tanr          .5519 .3241 .3876 .5934 .7073 3.2685 5.1822 2.3216 4.6841 .4601
naml          .5426 .3235 .3869 .5989 .7109 3.2958 5.2412 2.2952 4.6713 .4605
pbnr-1-1-star .5574 .3387 .4012 .5678 .6972 3.1467 5.1722 1.7172 3.9584 .4668
pbnr-1-2-star .5714 .3470 .4076 .5384 .6794 2.9884 4.9450 1.6103 3.7911 .4658
pbnr-1-3-star .5688 .3454 .4068 .5464 .6828 3.0369 4.9535 1.6092 3.7424 .4666
"""

ACCURACY_COLUMNS = [(view, metric) for view in ("all", "no-history") for metric in ("mrr", "hr@5", "ndcg@5", "ndcg@10")]
_DIVERSITY = "hr@5 ndcg@5 ndcg@10 gini@5 gini@10 topic@5 topic@10 new@5 new@10 tradeoff"
DIVERSITY_COLUMNS = [("all", metric) for metric in _DIVERSITY.split()]


def _published(table: str) -> dict[str, dict[tuple[str, str], float]]:
    """By model, slice and metric. Where the two tables differ in the last digit, each keeps its own."""
    sources = [(_TABLE_3, DIVERSITY_COLUMNS)] if table == "diversity" else [(_TABLE_2, ACCURACY_COLUMNS)]
    if table not in ("accuracy", "diversity"):
        sources.insert(0, (_TABLE_3, DIVERSITY_COLUMNS))
    figures: dict[str, dict[tuple[str, str], float]] = {}
    for text, columns in sources:
        for model, *values in map(str.split, text.strip().splitlines()):
            figures.setdefault(model, {}).update(zip(columns, map(float, values), strict=True))
    return figures


def records(
    labels: Mapping[str, str], table: str, columns: list[tuple[str, str]] | None = None
) -> list[dict[str, Any]]:
    """The paper's figures for these models, under names that cannot be taken for ours."""
    source, figures = {"n": None, "data": SECTION, "synthetic": False, "split": None}, _published(table)
    return [
        {"model": f"paper:{model}", "slice": column[0], "metric": column[1], "value": value, "label": label} | source
        for model, label in labels.items()
        for column, value in figures.get(model, {}).items()
        if columns is None or column in columns
    ]
