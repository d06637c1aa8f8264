"""PLM-NR (Wu et al. 2021, "Empowering News Recommendation with Pre-trained Language Models")."""

from bench.model import Range
from bench.training.combination import Combination, combining


class PLMNR(Combination):
    """NRMS's user over articles from a pretrained encoder whose top two layers are tuned."""

    label = "PLM-NR"
    version = 2
    Config = combining(article_encoder="pretrained", user_encoder="self-attention", heads=16, required_gain=1.0)
    demo = {"max_steps": 30, "batch_size": 16, "history": 10, "learning_rate": 1e-3}
    search_space = Combination.search_space | {"encoder_learning_rate": Range(1e-6, 1e-4, log=True)}
