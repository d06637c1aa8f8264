"""An invented log of clicks. Articles rise and fade, and a reader's next click is often the next article."""

import numpy as np
import pyarrow as pa

START = 1_709_251_200


def clicks(count, readers, hours=12, articles_per_hour=15, seed=0):
    rng = np.random.default_rng(seed)
    visits = np.repeat(np.arange(count // 3), 3)
    times = (rng.random(count // 3) * hours * 3600).astype(int)[visits] + 40 * (np.arange(len(visits)) % 3)
    newest = 100 + times * articles_per_hour // 3600
    first = (newest - rng.exponential(articles_per_hour, len(visits)).clip(max=100).astype(int))[::3]
    strays = rng.integers(0, 8, len(visits)) * (rng.random(len(visits)) < 0.3)
    articles = first[visits] - np.arange(len(visits)) % 3 - strays
    return pa.table(
        {"user_id": rng.integers(0, readers, count // 3)[visits], "time": START + times, "article_id": articles}
    )
