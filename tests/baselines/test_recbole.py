import numpy as np
import pytest
import torch

from bench import BenchError
from tests.invented import asked, fitted, scored

pytest.importorskip("recbole")


def test_another_sequential_model_works_by_name(make, split):
    model = fitted(make("recbole-sasrec", architecture="NARM", history=8), split)
    assert type(model.network).__name__ == "NARM" and np.ptp(scored(model, split)) > 0
    unseen = ~split.train.article_mask()[split.test.candidates.values]
    assert model.facts(asked(model, split)) == {"unseen_share": unseen.mean()}
    assert not torch.is_anomaly_enabled()


def test_an_unknown_architecture_gets_the_nearest_name(make, split):
    with pytest.raises(BenchError, match="Did you mean 'GRU4Rec'"):
        fitted(make("recbole-sasrec", architecture="GRU4rec"), split)
