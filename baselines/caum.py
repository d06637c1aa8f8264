"""CAUM (Qi et al. 2022, "News Recommendation with Candidate-aware User Modeling")."""

from bench.training.combination import Combination, combining


class CAUM(Combination):
    """The user is worked out anew for each candidate, by a convolution and self-attention that both see it."""

    label = "CAUM"
    version = 2
    Config = combining(article_encoder="self-attention", user_encoder="candidate-aware", heads=20)
    demo = Combination.demo | {"epochs": 1, "history": 10}
