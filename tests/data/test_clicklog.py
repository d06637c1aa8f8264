import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.data.impressions import click_log
from bench.data.tags import profile_of
from bench.errors import BenchError
from tests.invented import impressions, ragged

events = st.lists(
    st.tuples(st.integers(-3, 8), st.dictionaries(st.integers(0, 6), st.integers(0, 1), min_size=1)),
    min_size=1,
    max_size=25,
)


def live(part, *log):
    return part.requests().seen_by({"live"}, click_log(*log)).live


@given(events, st.sampled_from([0, 20, 50, 65, 100]))
def test_agrees_with_a_plain_loop(drawn, percentile):
    part = impressions(
        [list(row.values()) for _, row in drawn],
        [list(row) for _, row in drawn],
        times=[3600 * hour for hour, _ in drawn],
    )
    answers, expected = live(part, part), []
    for now, article in zip(part.candidates.spread(part.times // 3600), part.candidates.values, strict=True):
        before = [(hour, row) for hour, row in drawn if hour < now]
        counts = [sum(row.get(other, 0) for _, row in before) for other in range(7)]
        shown = [hour for hour, row in before if article in row]
        expected.append(
            (
                counts[article],
                sum(row.get(article, 0) for hour, row in before if hour >= now - 2),
                len(shown),
                now - min(shown, default=now),
                any(counts) and counts[article] > np.percentile([count for count in counts if count], percentile),
            )
        )
    columns = (answers.clicks(), answers.clicks(2), answers.shows(), answers.age(), answers.popular(percentile))
    assert list(zip(*columns, strict=True)) == expected


def test_repeated_clicks_count_at_any_batch_size():
    part = impressions([[1, 0], [1, 0], [1, 0], [0, 1], [0, 1]])
    assert live(part, part).clicks()[-2:].tolist() == [3, 1]
    assert live(part.take(slice(4, 5)), part).clicks().tolist() == [3, 1]


def test_clicks_at_or_after_the_request_change_nothing():
    part, later = impressions([[1, 0], [0, 1]], times=[5, 9]), impressions([[0, 1]] * 1000, times=[9, 10] * 500)
    assert live(part, part, later).clicks().tolist() == [0, 0, 1, 0]


def test_undeclared_inputs_are_withheld():
    part = impressions([[1, 0]], histories=[[1]])
    requests = part.requests().seen_by({"text"}, click_log(part))
    assert not hasattr(requests, "labels")
    assert (requests.history.lengths.tolist(), requests.users.to_pylist(), requests.profile) == ([0], [""], None)
    with pytest.raises(BenchError, match="live"):
        requests.live.clicks()


def test_a_profile_is_the_three_most_read_categories():
    profile = profile_of(ragged([[0, 1, 1, 2, 3, 3, 3], [], [2]]), np.arange(4))
    assert [profile[at].tolist() for at in range(3)] == [[3, 1, 0], [], [2]]


def test_a_history_limit_keeps_the_latest():
    assert ragged([range(1, 61)]).last(50).values.tolist() == list(range(11, 61))
