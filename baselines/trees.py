"""LambdaRank (Burges 2010, "From RankNet to LambdaRank to LambdaMART") in LightGBM, grown a stage at a time."""

import sys
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from bench.errors import BenchError
from bench.isolation.processes import Host, hosting

APART = sys.platform == "darwin"
"""There torch and LightGBM each bring an OpenMP library, and a process that loads both may crash."""


def tree_host() -> AbstractContextManager[Host]:
    """Where the functions of this module run."""
    return hosting(in_caller=not APART, tidy=True)


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise BenchError(f"LightGBM cannot be loaded. On macOS it needs `brew install libomp`. ({error})") from None
    return lightgbm


def predict(stages: list[str], table: np.ndarray) -> np.ndarray:
    table = np.ascontiguousarray(table)  # a tree reads a row at a time
    boosters = (_lightgbm().Booster(model_str=stage) for stage in stages)
    return sum((np.asarray(booster.predict(table)) for booster in boosters), np.zeros(len(table)))


class Grower:
    """Holds training impressions in LightGBM's form, with the scores that the trees so far give them."""

    def __init__(self, leaves: int, leaf_size: int, rate: float, feature_share: float, threads: int) -> None:
        self.binning: dict[str, Any] = {
            "max_bin": 63,
            "bin_construct_sample_cnt": 50_000,
            "min_data_in_leaf": leaf_size,
            "verbose": -1,
        }
        self.parameters = self.binning | {
            "objective": "lambdarank",
            "lambdarank_truncation_level": 300,
            "learning_rate": rate,
            "num_leaves": leaves,
            "feature_fraction": feature_share,
            "extra_trees": True,
            "data_random_seed": 1,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": threads,
        }

    def take(self, table: np.ndarray, labels: np.ndarray, lengths: np.ndarray, stages: list[str]) -> None:
        """The table's first column is a category."""
        data = _lightgbm().Dataset(table, labels, group=lengths, categorical_feature=[0], params=self.binning)
        self.table, self.data = np.ascontiguousarray(table), data.construct()
        self.scores = predict(stages, self.table)

    def grow(self, trees: int, seed: int) -> str:
        booster = _lightgbm().train(self.parameters | {"seed": seed}, self.data.set_init_score(self.scores), trees)
        stage: str = booster.model_to_string()
        self.scores = self.scores + predict([stage], self.table)
        return stage

    def predict(self, stages: list[str], table: np.ndarray) -> np.ndarray:
        return predict(stages, table)
