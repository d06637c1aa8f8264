"""Late fusion (Iana et al. 2023, "Simplifying Content-Based Neural News Recommendation")."""

from bench.model import Range
from bench.training.combination import Combination, combining


class LateFusion(Combination):
    """The user is the plain mean of the clicked articles, so only the article encoder learns."""

    label = "Late fusion"
    version = 2
    Config = combining(article_encoder="sentence", user_encoder="mean", required_gain=1.0)
    search_space = Combination.search_space | {"length": Range(2.0, 12.0), "loss": ["softmax", "contrastive"]}
