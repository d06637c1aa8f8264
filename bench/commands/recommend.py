"""`bench recommend`: a trained model's ranking for one reader, as of the end of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bench.commands.other_catalogue import catalogue_dependence
from bench.commands.trained import Trained
from bench.data.articles import Articles, find
from bench.data.impressions import Impressions, Requests, click_log
from bench.data.ragged import Ragged
from bench.errors import BenchError, refuse_unknown, unknown
from bench.evaluation.ranking import best_first
from bench.model import checked_scores
from bench.results.results import Results

WANTS = ("diverse", "similar")
POOL = 200


@dataclass(frozen=True)
class Recommendation:
    id: str
    category: str
    title: str
    score: float
    p_yes: float | None
    prompt: str | None


@dataclass(frozen=True)
class _Question:
    user: str | None
    read: list[str]
    candidates: list[str]
    want: str | None
    interests: list[str]


def _with_typed(articles: Articles, headlines: Sequence[str]) -> Articles:
    """Add headlines at the end. `sports: Some title` names a known category or subcategory first."""
    parents = dict(zip(articles.subcategory.to_pylist(), articles.category.to_pylist(), strict=True))
    parents |= {category: category for category in articles.category_names.to_pylist()}
    rows = []
    for number, headline in enumerate(headlines, 1):
        section, colon, title = headline.partition(":")
        section, title = (
            (section.strip().lower(), title) if colon and section.strip().lower() in parents else ("", headline)
        )
        if not title.strip():
            raise BenchError("A headline is empty.")
        known = {"title": title.strip(), "category": parents.get(section, ""), "subcategory": section}
        rows.append({"id": f"typed-{number}", "abstract": "", "entities": ""} | known)
    table = articles.to_table()
    return Articles.as_given(pa.concat_tables([table, pa.Table.from_pylist(rows, table.schema)]))


def _history_of(user: str, periods: Sequence[Impressions]) -> np.ndarray:
    for period in reversed(periods):
        if len(rows := np.flatnonzero(find(period.users, pa.array([user])) == 0)):
            return period.history[int(rows[-1])]
    raise BenchError(f"The data has no user {user!r}; its ids look like {periods[-1].users[0]}. Or type headlines.")


def _lately_shown(period: Impressions) -> np.ndarray:
    newest_first = period.take(slice(-10 * POOL, None)).candidates.values[::-1]
    return newest_first[np.sort(np.unique(newest_first, return_index=True)[1])][:POOL]


def recommend(
    model: str,
    *,
    user: str | None = None,
    read: Sequence[str] = (),
    candidates: Sequence[str] = (),
    want: str | None = None,
    interests: Sequence[str] = (),
    top: int = 10,
    results: Results | None = None,
) -> list[Recommendation]:
    """Rank typed `candidates`, or else the articles shown last, for a user's history and the headlines `read`."""
    if want is not None and want not in WANTS:
        raise unknown("wish", want, WANTS)
    question = _Question(user, list(read), list(candidates), want, list(interests))
    return _ranked(Trained.find(results or Results(), model), question)[:top]


def _ranked(trained: Trained, question: _Question) -> list[Recommendation]:
    """Wishes and interests are for the sources, if there are any."""
    given = {name: {item.id: item.score for item in _ranked(one, question)} for name, one in trained.sources.items()}
    return trained.use(_answer, replace(question, want=None, interests=[]) if given else question, given)


def _answer(trained: Trained, question: _Question, given: dict[str, dict[str, float]]) -> list[Recommendation]:
    model, fitted = trained.name, trained.load()
    user, read, candidates, interests = question.user, question.read, question.candidates, question.interests
    fitted = fitted.steered(question.want) if question.want else fitted
    if interests and "profile" not in fitted.inputs:
        raise BenchError(f"{model} takes no interests. Use a model with a profile, such as pbnr-2-1.")
    dataset = trained.experiment.dataset
    known, articles = len(dataset.train.articles), dataset.train.articles
    if read or candidates:
        if "text" not in fitted.inputs and not given:
            raise BenchError(f"{model} does not read text, so typed headlines would mean nothing to it.")
        if problem := catalogue_dependence(fitted, dataset.dev):
            raise BenchError(f"{model} cannot rank new articles: {problem}")
        articles = _with_typed(articles, [*read, *candidates])
    past = _history_of(user, (dataset.train, dataset.dev)) if user else np.zeros(0, np.int32)
    history = np.concatenate([past, known + np.arange(len(read))])
    pool = (
        known + len(read) + np.arange(len(candidates))
        if candidates
        else np.setdiff1d(_lately_shown(dataset.dev), history)
    )
    if not len(pool):
        return []
    requests = Requests(
        articles=articles,
        ids=pa.array(["recommend"]),
        users=pa.array([user or ""]),
        times=dataset.dev.times[-1:] + 1,
        history=Ragged.from_matrix(history[None]),
        candidates=Ragged.from_matrix(pool[None]),
    ).seen_by(fitted.inputs, click_log(dataset.train, dataset.dev))
    ids = articles.ids.take(pool).to_pylist()
    requests = requests.with_scores({name: np.array([by_id[one] for one in ids]) for name, by_id in given.items()})
    if interests:
        refuse_unknown("category", interests, [name for name in articles.category_names.to_pylist() if name])
        codes = find(pa.array(interests), articles.category_names)
        requests = replace(requests, profile=Ragged.from_matrix(codes[None]))
    scores, prompts = checked_scores(fitted, requests), fitted.explain(requests)
    return [
        Recommendation(
            id=ids[at],
            category=articles.category[pool[at]].as_py(),
            title=articles.title[pool[at]].as_py(),
            score=float(scores[at]),
            p_yes=float(np.exp(-np.logaddexp(0, -scores[at]))) if prompts else None,
            prompt=prompts[at] if prompts else None,
        )
        for at in best_first(requests.candidates.with_values(scores), requests.pair_hashes(0))
    ]
