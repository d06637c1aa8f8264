"""NRMS (Wu et al. 2019, "Neural News Recommendation with Multi-Head Self-Attention")."""

from bench.training.combination import Combination, combining


class NRMS(Combination):
    """Self-attention and additive pooling, first over a title's words and then over a user's clicks."""

    label = "NRMS"
    version = 2
    Config = combining(article_encoder="self-attention", user_encoder="self-attention")
    added_settings = Combination.added_settings + Combination.choosing
