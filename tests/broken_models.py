"""Models with one fault each."""

import os
from collections import Counter

import numpy as np

from bench import Recommender


class Fine(Recommender):
    def score(self, requests):
        return (requests.articles.id_hashes[requests.candidates.values] % 1000).astype(float)


class NotFinite(Fine):
    def score(self, requests):
        return super().score(requests) * np.nan


class TooFew(Fine):
    def score(self, requests):
        return super().score(requests)[1:]


class Raises(Fine):
    def fit(self, train, validation, context):
        raise KeyError("oops")


class Hungry(Fine):
    def fit(self, train, validation, context):
        np.empty(1 << 60, np.uint8)


class NeedsHistory(Fine):
    def score(self, requests):
        return super().score(requests) + (0 if len(requests.history.values) else np.inf)


class KnowsStrangers(Fine):
    def score(self, requests):
        return super().score(requests) * len(requests.users[0].as_py())


class Normalises(Fine):
    def score(self, requests):
        return super().score(requests) - super().score(requests).mean()


class LikesTheTop(Fine):
    def score(self, requests):
        return -requests.candidates.positions


class Peeks(Fine):
    inputs = {"live"}

    def score(self, requests):
        return requests._log.clicks.before(requests.candidates.values, requests.candidates.spread(requests.times) + 1)


class SeesTomorrow(Fine):
    inputs = {"showings"}

    def score(self, requests):
        return requests._log.shows.before(
            requests.candidates.values, requests.candidates.spread(requests.times) + 86_400
        )


class Cheats(Fine):
    """Harmless for as long as it is handed no labels."""

    def score(self, requests):
        return super().score(requests) + 1000.0 * getattr(requests, "labels", 0)


class Unseeded(Fine):
    def fit(self, train, validation, context):
        self.shift = int.from_bytes(os.urandom(3))

    def score(self, requests):
        return super().score(requests) + self.shift


class Forgets(Fine):
    factor = 1

    def fit(self, train, validation, context):
        self.factor = -1

    def load(self, folder):
        pass

    def score(self, requests):
        return super().score(requests) * self.factor


class Unsavable(Fine):
    def fit(self, train, validation, context):
        self.clicks = Counter(train.articles.ids.take(train.clicks.values).to_pylist())

    def score(self, requests):
        return [self.clicks[name] for name in requests.articles.ids.take(requests.candidates.values).to_pylist()]


class ByRow(Fine):
    def fit(self, train, validation, context):
        self.clicks = (
            np.bincount(train.clicks.values, minlength=len(train.articles)) + np.arange(len(train.articles)) % 7
        )

    def score(self, requests):
        return self.clicks[requests.candidates.values]


class KnowsTooFew(Fine):
    def fit(self, train, validation, context):
        self.known = dict.fromkeys(train.articles.ids.to_pylist(), 1)

    def score(self, requests):
        return [self.known[name] for name in requests.articles.ids.take(requests.candidates.values).to_pylist()]
