"""The paper's Table 1."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.impressions import Impressions
from bench.data.splits import Split

Statistics = dict[str, float | None]


def _describe(parts: list[Impressions]) -> Statistics:
    articles = parts[0].articles
    used = np.any([part.article_mask() for part in parts], axis=0)
    words = pc.count_substring_regex(articles.title.filter(used), r"\S+")
    impressions = sum(map(len, parts))
    judged = sum(len(part.labels) for part in parts if part.labelled)
    clicks = sum(int(part.labels.sum()) for part in parts)
    return {
        "users": len(pc.unique(pa.chunked_array([part.users for part in parts]))),
        "news": int(used.sum()),
        "impressions": impressions,
        "candidates": sum(len(part.labels) for part in parts),
        "clicks": clicks if judged else None,
        "history_length": sum(int(part.history.lengths.sum()) for part in parts) / impressions if impressions else None,
        "click_rate": clicks / judged if judged else None,
        "title_words": pc.mean(words).as_py() if articles.has("title") else None,
        "categories": len(np.unique(articles.category_codes[used])) if articles.has("category") else None,
    }


def statistics(split: Split) -> dict[str, Statistics]:
    parts = {"train": split.train, "validation": split.validation, "test": split.test}
    return {name: _describe([part]) for name, part in parts.items()} | {"total": _describe(list(parts.values()))}
