"""Fastformer (Wu et al. 2021, "Fastformer: Additive Attention Can Be All You Need")."""

from bench.training.combination import Combination, combining


class Fastformer(Combination):
    """A transformer layer with additive attention, first over a title's words and then over a user's clicks."""

    label = "Fastformer"
    version = 2
    Config = combining(article_encoder="fastformer", user_encoder="fastformer")
    demo = Combination.demo | {"epochs": 2}
