"""NRMSDocVec (Kruse et al. 2024, "EB-NeRD: A Large-Scale Dataset for News Recommendation")."""

from bench.model import Range
from bench.training.combination import Combination, combining


class DocVec(Combination):
    """NRMS's user over frozen sentence vectors that pass through a small MLP."""

    label = "DocVec"
    version = 2
    Config = combining(article_encoder="sentence", user_encoder="self-attention", heads=16, required_gain=1.0)
    search_space = Combination.search_space | {"length": Range(2.0, 12.0)}
