import numpy as np

from bench import Recommender, Settings


class Product(Recommender):
    """A click rate, raised for candidates that another row likes."""

    class Config(Settings):
        of: str = "MyModel"
        """The row whose scores raise the rate."""

    inputs = set()
    seeded = False

    def depends_on(self):
        return ["ctr", self.config.of]

    def score(self, requests):
        return requests.scores["ctr"] * np.sqrt(1 + requests.scores[self.config.of])
