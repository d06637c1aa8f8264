"""The signals about readers and lists, against plain loops."""

from dataclasses import replace
from math import inf

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.data.hashing import fingerprint
from bench.data.impressions import click_log
from bench.data.windows import Windows
from bench.errors import BenchError
from tests.invented import impressions, ragged

MINUTE = 60
lists = st.dictionaries(st.integers(0, 5), st.integers(0, 1), min_size=1)
visits = st.lists(st.tuples(st.integers(0, 9), st.sampled_from("abc"), lists), min_size=1, max_size=20)


def logged(drawn, histories=None):
    drawn.sort(key=lambda visit: visit[0])
    labels, shown = [list(row.values()) for *_, row in drawn], [list(row) for *_, row in drawn]
    part = impressions(labels, shown, histories, [MINUTE * minute for minute, *_ in drawn], "c" * 9)
    return replace(part, users=pa.array([user for _, user, _ in drawn]))


def live(part, inputs=("live", "user", "history")):
    return part.requests().seen_by(inputs, click_log(part)).live


def clicked_next(drawn, first, second):
    """The minutes at which someone clicked `second`, with `first` among their latest earlier clicks."""
    clicks = [(minute, user, one) for minute, user, row in drawn for one in row if row[one]]
    for minute, user, article in clicks:
        earlier = [(when, one) for when, who, one in clicks if who == user and when < minute]
        if article == second and earlier:
            yield from [minute] * earlier.count((max(earlier)[0], first))


@given(visits)
def test_agrees_with_a_plain_loop(drawn):
    part, expected = logged(drawn), []
    answers, users = live(part), part.users.take(part.candidates.owners).to_pylist()
    for now, me, article in zip(
        part.candidates.spread(part.times // MINUTE), users, part.candidates.values, strict=True
    ):
        shown = [(minute, user, row) for minute, user, row in drawn if minute < now and article in row]
        mine = [(minute, row[article]) for minute, user, row in shown if user == me]
        expected.append(
            (
                sum(1 / len(row) for minute, _, row in shown if minute >= now - 3),
                min((now - minute for minute, *_ in shown), default=inf) / 60,
                sum(minute >= now - 3 for minute, _ in mine),
                sum(label for _, label in mine),
                min((now - minute for minute, _ in mine), default=inf) / 60,
                min((now - minute for minute, user, _ in drawn if user == me and minute < now), default=inf) / 60,
                sum(now - 3 <= minute < now for first in (0, 2) for minute in clicked_next(drawn, first, article)),
            )
        )
    columns = (
        *(answers.weighted_shows(0.05), answers.since_shown(), answers.own_shows(0.05), answers.own_clicks()),
        *(answers.since_own_show(), answers.since_visit(), answers.clicks_after(ragged([[0, 2]] * len(part)), 0.05)),
    )
    np.testing.assert_allclose(np.transpose(columns), expected, atol=1e-8)


def test_the_latest_clicks_go_on_from_the_history():
    drawn = [(0, "a", {1: 1}), (1, "a", {2: 1, 3: 0}), (2, "b", {4: 1}), (3, "a", {5: 1}), (3, "a", {0: 1})]
    latest = live(logged(drawn, [[7, 1, 8]] * 5)).latest_clicks(3)
    assert [latest[at].tolist() for at in range(5)] == [[7, 1, 8]] * 3 + [[1, 8, 2]] * 2


def test_each_signal_needs_its_input_and_the_readers_own_are_hidden_with_them():
    part = logged([(0, "a", {1: 1}), (1, "a", {1: 0})])
    assert live(part, ["showings", "user"]).own_shows().tolist() == [0, 1]
    for inputs, signal in (
        (["showings", "user"], "clicks"),
        (["showings", "user"], "own_clicks"),
        (["live"], "own_shows"),
    ):
        with pytest.raises(BenchError, match="in their `inputs`"):
            getattr(live(part, inputs), signal)()
    assert not len(live(part, ["showings"])._log.clicks.keys)
    with pytest.raises(BenchError, match="context"):
        _ = part.requests().seen_by(["live"], click_log(part)).context
    hidden = part.requests().seen_by(["live", "user"], click_log(part)).without(["user"]).live
    assert (hidden.own_shows().sum(), hidden.own_clicks().sum(), hidden.clicks().sum()) == (0, 0, 1)


def test_showings_go_on_where_labels_stop():
    part = logged([(0, "a", {1: 1}), (1, "a", {1: 1})])
    answers = live(replace(part, labelled=False))
    assert (answers.shows().tolist(), answers.clicks().tolist()) == ([0, 1], [0, 0])


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 9)), min_size=1, max_size=8), st.integers(0, 4))
def test_windows_are_like_lists_laid_end_to_end(spans, count):
    pool = np.arange(100, 130, dtype=np.int32)
    windows = Windows(pool, *np.transpose(spans))
    plain = ragged([pool[begin : begin + length] for begin, length in spans])
    for change in (
        lambda rows: rows.last(count),
        lambda rows: rows.first(count),
        lambda rows: rows.take(slice(1, None)),
    ):
        assert change(windows).to_arrow() == change(plain).to_arrow()
        assert fingerprint(change(windows)) == fingerprint(change(plain))
    assert sorted(value for piece in windows.occurring() for value in piece) == sorted(set(plain.values))


@pytest.mark.parametrize("kind", ["clicks", "shows"])
@given(visits)
def test_an_audience_agrees_with_a_plain_loop(kind, drawn):
    drawn.sort(key=lambda visit: visit[0])
    histories, vectors = {"a": [6, 7, 7], "b": [8], "c": []}, np.random.default_rng(0).normal(size=(9, 3))
    sums = {user: vectors[read].sum(0) for user, read in histories.items()}
    tastes = {user: total / (np.linalg.norm(total) or 1) for user, total in sums.items()}
    expected = []
    for now, me, shown in drawn:
        for article in sorted(shown):
            met = [(user, row[article]) for minute, user, row in drawn if minute < now and article in row]
            others = [user for user, label in met if label or kind == "shows"]
            expected.append(sum(tastes[me] @ tastes[user] for user in others) / (len(others) + 5))
    part = logged(drawn, [histories[user] for _, user, _ in drawn])
    np.testing.assert_allclose(live(part).audience(vectors, kind), expected, atol=0.01)


@pytest.mark.parametrize(
    ("inputs", "kind"), [(["live"], "clicks"), (["showings", "history"], "clicks"), (["live", "history"], "pages")]
)
def test_an_audience_needs_its_inputs(inputs, kind):
    with pytest.raises(BenchError, match="in their `inputs`"):
        live(logged([(0, "a", {1: 1})]), inputs).audience(np.eye(9), kind)
