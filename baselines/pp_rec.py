"""PP-Rec (Qi et al. 2021, "News Recommendation with Personalized User Interest and Time-aware News Popularity")."""

from bench.model import Range
from bench.training.combination import Combination, combining


class PPRec(Combination):
    """NRMS's match of user and candidate, mixed with a popularity from content, age and live click rate."""

    label = "PP-Rec"
    version = 2
    Config = combining(article_encoder="self-attention", user_encoder="popularity-aware", scorer="popularity")
    demo = Combination.demo | {"epochs": 2}
    search_space = Combination.search_space | {"hours": Range(1.0, 96.0, log=True)}
