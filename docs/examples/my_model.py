import numpy as np

from bench import Recommender, Settings


class MyModel(Recommender):
    """Prefers the categories that the user has been reading."""

    class Config(Settings):
        history: int = 20
        """The latest clicks that count."""

    def score(self, requests):
        category = requests.articles.category_codes
        history = requests.history.last(self.config.history)
        counts = np.zeros((len(requests), category.max() + 1))
        np.add.at(counts, (history.owners, category[history.values]), 1)
        return counts[requests.candidates.owners, category[requests.candidates.values]]
