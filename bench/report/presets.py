"""The columns and titles of the built-in tables."""

from dataclasses import dataclass

from bench.errors import BenchError
from bench.evaluation.lookup import MeasureLike, find_measure, find_metric
from bench.evaluation.metric import Measure
from bench.report import paper
from bench.report.definition import Definition
from bench.results.results import Results


@dataclass(frozen=True)
class Cost:
    """A column that comes from the jobs' records, not from their scores."""

    name: str
    title: str
    digits: int
    definition: str


Wanted = Measure | Cost

_COSTS = [
    Cost("fit_seconds", "Fit (s)", 1, "All of fitting: preparing text, training and validating."),
    Cost("score_seconds", "Scoring (s)", 1, "Scoring the test set with histories."),
    Cost("fit_examples", "Examples", 0, "The clicks that training processed, repeats included."),
    Cost("peak_memory_mb", "Peak memory (MB)", 0, "That of the job's whole process, without a GPU's."),
    Cost("parameters", "Parameters", 0, "Trainable numbers; frozen weights do not count."),
    Cost("train_seconds", "Training (s)", 1, "The training steps alone."),
    Cost("scored_pairs", "Pairs", 0, "The candidates of the test set."),
]
_TITLES = {"accuracy": "Accuracy", "diversity": "Accuracy and diversity", "mind": "Ranking accuracy", "cost": "Cost"}
_MIND = ("auc", "mrr", "ndcg@5", "ndcg@10")


def find_column(given: MeasureLike) -> Wanted:
    return next((cost for cost in _COSTS if given in (cost.name, f"all/{cost.name}")), None) or find_measure(given)


def columns_of(definition: Definition, results: Results) -> list[Wanted]:
    if definition.columns:
        return list(map(find_column, definition.columns))
    if definition.table == "cost":
        return list(_COSTS[:5])
    if definition.table == "slices":
        metric = find_metric(definition.metric or "auc")
        results.column(metric)
        every = [Measure(part, metric) for part in results.slices]
        return [measure for measure, column in zip(every, results.measure(every), strict=True) if column.n]
    if definition.table == "diversity" and not results.has_categories:
        raise BenchError("This data has no article categories, so there is no diversity table.")
    named = {"accuracy": paper.ACCURACY_COLUMNS, "diversity": paper.DIVERSITY_COLUMNS}
    return [find_measure(column) for column in named.get(str(definition.table), _MIND)]


def title_of(definition: Definition, reference_label: str | None) -> str:
    if definition.caption:
        return definition.caption
    if definition.ablation:
        return f"Ablation of {reference_label}"
    if definition.table == "slices":
        return f"{find_metric(definition.metric or 'auc').title} by slice"
    return _TITLES.get(str(definition.table), "Results")


def default_tables(results: Results) -> list[str]:
    return ["accuracy", "diversity"] if results.has_categories else ["accuracy"]
