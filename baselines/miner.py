"""MINER (Li et al. 2022, "MINER: Multi-Interest Matching Network for News Recommendation")."""

from bench.model import Range
from bench.training.combination import Combination, combining


class MINER(Combination):
    """A partly tuned language model for articles, and 32 interests per user among which the candidate chooses."""

    label = "MINER"
    version = 2
    Config = combining(
        article_encoder="pretrained",
        user_encoder="interests",
        scorer="target-attention",
        mapped_to=256,
        required_gain=1.0,
    )
    demo = {"max_steps": 30, "batch_size": 16, "history": 10, "learning_rate": 1e-3}
    search_space = Combination.search_space | {"category_weight": Range(0.0, 5.0), "tuned_layers": [0, 1, 2]}
