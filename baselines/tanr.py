"""TANR (Wu et al. 2019, "Neural News Recommendation with Topic-Aware News Representation")."""

from bench.training.combination import Combination, combining


class TANR(Combination):
    """A convolution over titles whose vectors must also predict the category; a user is the pooled clicks."""

    label = "TANR"
    version = 2
    Config = combining(article_encoder="topic-aware", user_encoder="attention")
    added_settings = Combination.added_settings + Combination.choosing
