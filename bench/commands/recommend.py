"""`bench recommend`: a fitted model's lists for one reader or many, as of the end of the data."""

import logging
import weakref
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.commands.desk import Desk, Given, Question
from bench.commands.trained import Trained
from bench.data.articles import find
from bench.errors import BenchError, refuse_unknown
from bench.results.results import Results

log = logging.getLogger(__name__)
WANTS = ("diverse", "similar")
_PAIRS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Recommendation:
    id: str
    category: str
    title: str
    score: float
    p_yes: float | None
    prompt: str | None


class FittedModel:
    """A row's model with its data, kept in a process of its own until `close`, or the end of a `with` block."""

    def __init__(self, trained: Trained) -> None:
        with ExitStack() as exits:
            self._sources = {name: exits.enter_context(FittedModel(one)) for name, one in trained.sources.items()}
            self._host = exits.enter_context(trained.model.hosting())
            self._host.hold(Desk, trained)
            self._exits = exits.pop_all()
        self.close = weakref.finalize(self, self._exits.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: Any, *arguments: Any) -> Any:
        if not self.close.alive:
            raise BenchError("This model has been closed. Load it again.")
        try:
            return self._host.call(method, *arguments)
        except KeyboardInterrupt as stop:  # its answer is still to come, and would be taken for the next one's
            self.close.detach()
            self._exits.__exit__(KeyboardInterrupt, stop, None)
            raise

    @cached_property
    def users(self) -> pa.Array:
        """The id of every reader in the data."""
        return self._call(Desk.readers)

    def _given(self, question: Question) -> Given:
        return {name: one._call(Desk.scores, question, one._given(question)) for name, one in self._sources.items()}

    def _best(self, question: Question, top: int, in_full: bool) -> pa.Table:
        if top < 1:
            raise BenchError("A list needs a length of 1 or more.")
        refuse_unknown("wish", [question.want] if question.want else [], WANTS)
        users = question.users
        strangers = users.filter((find(users, self.users) < 0) & np.asarray(pc.not_equal(users, "")))
        if len(strangers):
            which = repr(strangers[0].as_py()) + (f" and {len(strangers) - 1:,} more" if len(strangers) > 1 else "")
            log.warning("The data does not know the reader %s, who will count as new.", which)
        offered = self._call(Desk.pool_size) if question.candidate_ids is None else len(question.candidate_ids)
        size = max(1, _PAIRS_AT_ONCE // max(offered, 1))
        parts = [
            replace(question, users=pa.concat_arrays([users[at : at + size]])) for at in range(0, len(users) or 1, size)
        ]
        return pa.concat_tables([self._call(Desk.best, part, self._given(part), top, in_full) for part in parts])

    def recommend(
        self,
        user: str | int | None = None,
        *,
        read: Sequence[str] = (),
        candidates: Sequence[str] = (),
        candidate_ids: Iterable[str | int] | None = None,
        want: str | None = None,
        interests: Sequence[str] = (),
        top: int = 10,
    ) -> list[Recommendation]:
        """Rank for a user's history and the headlines `read`.

        The choice is among typed `candidates` and the articles with `candidate_ids`, or else those shown last.
        """
        ids = None if candidate_ids is None else _ids(candidate_ids)
        question = Question(
            _ids(["" if user is None else user]), tuple(read), tuple(candidates), ids, want, tuple(interests)
        )
        return [_recommendation(**row) for row in self._best(question, top, in_full=True).to_pylist()]

    def recommend_many(
        self,
        users: Iterable[str | int] | str = "all",
        *,
        candidate_ids: Iterable[str | int] | None = None,
        want: str | None = None,
        top: int = 10,
    ) -> pa.Table:
        """The columns `user_id`, `rank`, `article_id` and `score`, for some readers or `"all"`."""
        asked = self.users if isinstance(users, str) and users == "all" else pc.unique(_ids(users))
        ids = None if candidate_ids is None else _ids(candidate_ids)
        return self._best(Question(asked, candidate_ids=ids, want=want), top, in_full=False)


def _ids(given: Iterable[str | int]) -> pa.Array:
    return pa.array([str(one) for one in ([given] if isinstance(given, str) else given)], pa.string())


def _recommendation(
    article_id: str, category: str, title: str, score: float, prompt: str | None = None, **_: object
) -> Recommendation:
    p_yes = float(np.exp(-np.logaddexp(0, -score))) if prompt else None
    return Recommendation(article_id, category, title, score, p_yes, prompt)


def load_model(model: str, results: Results | None = None, seed: int | None = None) -> FittedModel:
    """Load a row's fitted model and read its data, once for any number of questions."""
    return FittedModel(Trained.find(results or Results(), model, seed))


def recommend(model: str, *, results: Results | None = None, **question: Any) -> list[Recommendation]:
    """One question, with the keywords of `FittedModel.recommend`."""
    with load_model(model, results) as fitted:
        return fitted.recommend(**question)
