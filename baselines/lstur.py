"""LSTUR (An et al. 2019, "Neural News Recommendation with Long- and Short-term User Representations")."""

from bench.training.combination import Combination, combining


class LSTUR(Combination):
    """A GRU over the clicks for short-term interests, and a user embedding for long-term ones."""

    label = "LSTUR"
    version = 2
    Config = combining(article_encoder="convolution", user_encoder="recurrent")
    added_settings = Combination.added_settings + Combination.choosing
    search_space = Combination.search_space | {"mode": ["ini", "con"]}
