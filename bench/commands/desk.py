"""A fitted model and its data, held in the model's process to answer one question after another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from bench.commands.other_catalogue import catalogue_dependence
from bench.commands.shelf import Shelf, among, with_typed
from bench.commands.trained import Trained
from bench.data.articles import find
from bench.data.impressions import Requests
from bench.data.ragged import Ragged
from bench.errors import BenchError, refuse_unknown
from bench.evaluation.ranking import best_first
from bench.model import Recommender, checked_scores

Given = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Question:
    users: pa.Array
    read: tuple[str, ...] = ()
    """Typed headlines, like `candidates`."""
    candidates: tuple[str, ...] = ()
    candidate_ids: pa.Array | None = None
    want: str | None = None
    interests: tuple[str, ...] = ()


class Desk:
    def __init__(self, trained: Trained) -> None:
        self.name, self.model, self.has_sources = trained.name, trained.load(), bool(trained.sources)
        self.shelf, self._takes_new_articles = Shelf(trained.experiment.dataset), False

    def readers(self) -> pa.Array:
        return self.shelf.readers

    def pool_size(self) -> int:
        return len(self.shelf.pool)

    def scores(self, question: Question, given: Given) -> np.ndarray:
        model, _, requests = self._asked(question, given)
        return _scores(model, requests)

    def best(self, question: Question, given: Given, top: int, in_full: bool) -> pa.Table:
        """`in_full` adds each article's category and title, and any prompt."""
        model, users, requests = self._asked(question, given)
        scores, articles = _scores(model, requests), requests.articles
        order = best_first(requests.candidates.with_values(scores), requests.pair_hashes(0))
        slots = requests.candidates.with_values(order).first(top)
        rows = requests.candidates.values[slots.values]
        columns = {"user_id": users.take(slots.owners), "rank": slots.positions + 1}
        columns |= {"article_id": articles.ids.take(rows), "score": scores[slots.values]}
        if in_full:
            columns |= {"category": articles.category.take(rows), "title": articles.title.take(rows)}
            if len(requests) and (prompts := model.explain(requests)):
                columns["prompt"] = pa.array(prompts).take(slots.values)
        return pa.table(columns)

    def _asked(self, question: Question, given: Given) -> tuple[Recommender, pa.Array, Requests]:
        """Only for the users who have something left to read. Wishes and interests are for the sources, if any."""
        question = replace(question, want=None, interests=()) if self.has_sources else question
        model = self.model.steered(question.want) if question.want else self.model
        if question.interests and "profile" not in model.inputs:
            raise BenchError(f"{self.name} takes no interests. Use a model with a profile, such as pbnr-2-1.")
        unhidden = self._requests(question)
        requests = unhidden.seen_by(model.inputs, self.shelf.log).with_scores(given)
        if question.interests:
            names = requests.articles.category_names
            refuse_unknown("category", question.interests, [name for name in names.to_pylist() if name])
            requests = replace(requests, profile=_for_each(len(requests), find(pa.array(question.interests), names)))
        return model, unhidden.users, requests

    def _requests(self, question: Question) -> Requests:
        shelf, users, typed = self.shelf, question.users, [*question.read, *question.candidates]
        if typed:
            self._require_new_articles()
        articles = with_typed(shelf.articles, typed) if typed else shelf.articles
        read, offered = np.split(np.arange(len(shelf.articles), len(articles), dtype=np.int32), [len(question.read)])
        if question.candidate_ids is not None:
            if (rows := find(question.candidate_ids, shelf.articles.ids)).min(initial=0) < 0:
                raise BenchError(f"The data has no article {question.candidate_ids[int(rows.argmin())].as_py()!r}.")
            offered = np.concatenate([np.unique(rows), offered])
        elif not len(offered):
            offered = shelf.pool
        history, candidates = shelf.histories(users), _for_each(len(users), offered)
        candidates = candidates.filter(~among(candidates, history))
        requests = Requests(
            articles=articles,
            ids=pa.repeat("recommend", len(users)),
            users=users,
            times=np.full(len(users), shelf.now),
            history=history.followed_by(_for_each(len(users), read)),
            candidates=candidates,
            _context=shelf.context(len(users), len(articles)),
        )
        return requests.take(np.flatnonzero(candidates.lengths))

    def _require_new_articles(self) -> None:
        if "text" not in self.model.inputs and not self.has_sources:
            raise BenchError(f"{self.name} does not read text, so typed headlines would mean nothing to it.")
        if not self._takes_new_articles and (problem := catalogue_dependence(self.model, self.shelf.periods[-1])):
            raise BenchError(f"{self.name} cannot rank new articles: {problem}")
        self._takes_new_articles = True


def _for_each(requests: int, values: np.ndarray) -> Ragged:
    return Ragged.from_matrix(np.tile(values, (requests, 1)))


def _scores(model: Recommender, requests: Requests) -> np.ndarray:
    scores = np.full(len(requests.candidates.values), np.nan)
    for rows in model.shards(requests) if len(requests) > 1 else np.arange(len(requests))[:, None]:
        scores[requests.candidates.slots(rows)] = checked_scores(model, requests.take(rows).read_only())
    if np.isnan(scores).any():
        raise BenchError("shards() left some requests out.")
    return scores
