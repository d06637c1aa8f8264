"""NAML (Wu et al. 2019, "Neural News Recommendation with Attentive Multi-View Learning")."""

from bench.training.combination import Combination, combining


class NAML(Combination):
    """Each field is a view, and attention weighs the views; a user is the pooled clicks."""

    label = "NAML"
    version = 2
    Config = combining(article_encoder="views", user_encoder="attention")
    added_settings = Combination.added_settings + Combination.choosing
