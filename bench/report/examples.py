"""Some test impressions with their titles, which a report quotes only on request."""

from dataclasses import dataclass

from bench.evaluation.ranking import best_first
from bench.execution.experiment import Experiment
from bench.results.results import Results


@dataclass(frozen=True)
class Example:
    read: list[str]
    clicked: list[str]
    choices: dict[str, str]
    """Each model's first choice."""


def examples_of(results: Results, count: int) -> list[Example]:
    test = Experiment.of_stored(results.store, results.split).split.test
    titles, truth = test.articles.title, results.truth.take(slice(0, count))
    choices = {}
    for model, row in results.rows.items():
        scores = truth.candidates.with_values(results.scores(model)[: truth.candidates.offsets[-1]])
        choices[row.label] = truth.candidates.values[best_first(scores, truth.tie_breaks())[scores.starts]]
    clicks = truth.candidates.filter(truth.labels.values == 1)
    return [
        Example(
            titles.take(truth.recent[at]).to_pylist(),
            titles.take(clicks[at]).to_pylist(),
            {label: titles[rows[at]].as_py() for label, rows in choices.items()},
        )
        for at in range(len(truth))
    ]
