"""Which features a ranker is fitted on. Windows are in minutes."""

from collections.abc import Collection

from bench.data.impressions import Impressions


def _each(method: str, *arguments: object) -> list[str]:
    return [f"{method}:{argument}" for argument in arguments]


_SIZES = ["category", "history_length", "list_length"]
_SIMILARITY = _each("similarity", "soft", "highest", "mean", "latest")
_AFFINITY = _each("affinity", "category", "subcategory")
_SHOWINGS = [
    *_each("shows", 10, 60, 360, 1440, ""),
    *_each("weighted_shows", 3, 10, 30, 120, 1440),
    *_each("prominence", 30, 360),
    *_each("trend", "10/60", "60/1440"),
    *_each("own_shows", 30, 1440),
    *("age", "since_shown", "since_own_show", "in_last_visit", "in_history"),
]
_PLACE_ON_PAGE = ["weighted_shows:10", "weighted_shows:30", "prominence:30", "age", "since_shown"]
_CLICKS = [
    *_each("clicks", 10, 60, ""),
    *_each("rate", 60, 360, 1440, ""),
    *_each("lift", 30, 120, 1440),
    *_each("after_latest", 1, 5),
    *("after_page", "own_clicks"),
]

_CLICKS_ALONE = [
    *_each("clicks", 1, 3, 10, 30, 60, 180, 720, ""),
    *_each("rise", "1/60", "3/60", "10/60", "30/60", "3/10", "60/180", "60/720", "60/"),
    *_each("after_latest", 1, 2, 5),
    *_each("after_share", "1/10", "1/60", "1/", "2/60", "2/", "10/60", "10/"),
    *_each("before_share", "1/", "5/"),
    *("since_first_click", "since_click", "newer_than_latest", "beside_latest"),
]

_FIRST_COUNTS = [name for window in (60, 360, 1440, "") for name in (f"shows:{window}", f"rate:{window}")]
_FIRST_MEASURES = [*_SIMILARITY, *_AFFINITY, *_FIRST_COUNTS, "clicks:", "age"]
FIRST_VERSION = [*_SIZES, *_FIRST_MEASURES, *_each("relative", *_FIRST_MEASURES)]
"""Those of weights that were stored without names."""


def chosen(train: Impressions, inputs: Collection[str], has_vectors: bool) -> list[str]:
    """Whatever the data and the model's inputs allow; each measure also relative to and ranked in its impression."""
    if train.live.has_showings:
        measures = [*_SHOWINGS, "published", *_each("audience", "shows", "pages")]
        measures += [*_CLICKS, "audience:clicks"] if "live" in inputs else []
        leading = [*_SIZES, "device", "on_page", "since_visit", *_each("below_highest", *_PLACE_ON_PAGE)]
        leading += [*_each("above_lowest", *_PLACE_ON_PAGE), *_each("depth", 30, 360)]
    else:
        measures, leading = list(_CLICKS_ALONE), ["category", "since_visit", "clicks_so_far", "latest_age"]
    measures += [*_SIMILARITY, *_each("topic_similarity", "soft", "highest", "mean")] if has_vectors else []
    measures += _AFFINITY if train.articles.has("category") else []
    return [*leading, *measures, *_each("relative", *measures), *_each("rank", *measures)]
