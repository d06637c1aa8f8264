"""NPA (Wu et al. 2019, "NPA: Neural News Recommendation with Personalized Attention")."""

from bench.training.combination import Combination, combining


class NPA(Combination):
    """Attention over words and over clicks, with queries made from a learned vector of the user."""

    label = "NPA"
    version = 2
    Config = combining(article_encoder="personal", user_encoder="personal", filters=400)
    demo = Combination.demo | {"epochs": 2}
