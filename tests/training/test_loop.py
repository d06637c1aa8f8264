from dataclasses import replace

import numpy as np
import pytest
import torch

from baselines.groups import MODERN
from bench import BenchError, FitContext
from bench.evaluation.accuracy import auc_of
from bench.training.dropout import Dropout
from bench.training.optimizers import LazyAdam
from bench.training.sampling import ClickSampler
from bench.training.stopping import Budget, EarlyStopping, Validation
from tests.invented import asked, fitted, impressions, scored

TORCH_MODELS = ["nrms", "naml", "tanr", "lstur", *MODERN, "pbnr-1-1-star", "pbnr-cached"]


def test_each_click_comes_once_an_epoch_with_fresh_non_clicks_of_its_impression():
    train = impressions([[1, 0, 1] + [0] * 9, [1, 0], [1, 1]], [range(12), [12, 13], [14, 15]])
    sampler = ClickSampler(train, train.labels == 1, batch=2, negatives=4, seed=0)
    epochs = [
        {row[0]: row[1:] for step in steps for row in sampler.examples(step).candidates.values.reshape(-1, 5).tolist()}
        for steps in ((0, 1), (2, 3))
    ]
    assert set(epochs[0]) == set(epochs[1]) == {0, 2, 12}
    assert epochs[0][12] == [13] * 4
    assert len(set(epochs[0][0])) == 4 and set(epochs[0][0]) <= set(range(12)) - {0, 2}
    assert epochs[0][0] != epochs[1][0]


def test_lazy_adam_equals_sparse_adam():
    tables = [torch.nn.Embedding.from_pretrained(torch.ones(6, 3), freeze=False, sparse=True) for _ in range(2)]
    optimizers = [LazyAdam([tables[0].weight], 0.1), torch.optim.SparseAdam(tables[1].parameters(), 0.1)]
    for rows in ([0, 1, 1], [1, 2], [0, 4]):
        for table, optimizer in zip(tables, optimizers, strict=True):
            optimizer.zero_grad()
            table(torch.tensor(rows)).square().sum().backward()
            optimizer.step()
    torch.testing.assert_close(tables[0].weight, tables[1].weight)
    assert tables[0].weight[5].tolist() == [1, 1, 1]


def test_dropout_masks_have_the_rate_and_are_unrelated():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.2), torch.ones(100_000)
    first, second = dropout(ones), dropout(ones)
    assert (float((first == 0).float().mean()), float(first.mean())) == pytest.approx((0.2, 1), abs=0.01)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
    assert dropout.eval()(ones) is ones


def test_stops_early_and_keeps_the_best_weights(make, split):
    model = make("naml", max_steps=None, epochs=50, validate_every=2, learning_rate=0.1)
    fitted(model, split, context := FitContext())
    curve = [point["auc"] for point in context.report["curve"]]
    assert np.argmax(curve) == len(curve) - 3 and not context.report["cut_short"]
    validation = split.validation.take(np.flatnonzero(split.validation.judgeable))
    aucs = auc_of(validation.candidates, model.score(asked(model, split, validation)), validation.labels)
    assert aucs.mean() == pytest.approx(max(curve))


@pytest.mark.parametrize(("required_gain", "best", "steps"), [(0, 3, 5), (1, 1, 3)])
def test_a_gain_within_the_noise_can_be_refused(required_gain, best, steps):
    noise = np.tile([0.1, -0.1], 50)  # a standard error of 0.01

    class Scripted(EarlyStopping):
        state = restore = None

        def step(self):
            self.progress.step += 1

        def validate(self):
            return Validation(
                [0.6 + 0 * noise, 0.605 + noise, 0.609 + noise, 0.5 + noise, 0.5 + noise][self.progress.step - 1]
            )

        def keep_as_best(self):
            self.kept = self.progress.step

    (training := Scripted(Budget(9, None, 1, 2, required_gain), context := FitContext())).run()
    assert (training.kept, context.report["steps"]) == (best, steps)


class Stop(Exception):
    pass


def stopping_at(step):
    def progress(done, _total):
        if done == step:
            raise Stop

    return progress


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["lstur", "npa", "miner", "docvec", "pbnr-1-1-star", "pbnr-cached"])
def test_resuming_gives_the_very_same_scores(make, split, tmp_path, monkeypatch, name, precision):
    monkeypatch.setenv("NEWSBENCH_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr("bench.training.stopping._SAVING_SHARE", 1e9)
    settings = {"max_steps": 8, "validate_every": 3, "patience": 9, "precision": precision}
    with pytest.raises(Stop):
        fitted(make(name, **settings), split, FitContext(tmp_path, stopping_at(6)))
    steps = []
    resumed = fitted(make(name, **settings), split, FitContext(tmp_path, lambda done, _: steps.append(done)))
    assert steps[0] == 5
    np.testing.assert_array_equal(scored(resumed, split), scored(fitted(make(name, **settings), split), split))

    content = bytearray((file := tmp_path / "training.safetensors").read_bytes())
    content[-5] ^= 1
    file.write_bytes(content)
    with pytest.raises(Stop):  # a damaged checkpoint is not used
        fitted(make(name, **settings), split, FitContext(tmp_path, stopping_at(0)))


def test_the_ranker_resumes_and_ignores_a_damaged_checkpoint(make, split, tmp_path, monkeypatch):
    monkeypatch.setenv("NEWSBENCH_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr("bench.training.stopping._SAVING_SHARE", 1e9)

    def fit(progress):
        return fitted(make("ranker", max_steps=110), split, FitContext(tmp_path, progress))

    with pytest.raises(Stop):
        fit(stopping_at(100))
    steps = []
    resumed = fit(lambda done, _: steps.append(done))
    file = tmp_path / "training.safetensors"
    file.write_bytes(file.read_bytes().replace(b"leaf_value=", b"leaf_value-", 1))
    afresh = fit(lambda done, _: steps.append(done))
    assert steps == [50, 100, 110, 0, 50, 100, 110]
    np.testing.assert_array_equal(scored(resumed, split), scored(afresh, split))


def test_a_nan_loss_stops_training(make, split):
    model = make("nrms")
    loss = model.loss
    model.loss = lambda examples: loss(examples) * torch.nan
    with pytest.raises(BenchError, match="NaN"):
        fitted(model, split)


@pytest.mark.parametrize("name", TORCH_MODELS)
def test_bfloat16_trains_and_scores_like_float32(make, split, name):
    model = fitted(make(name, precision="bfloat16", validation_sample=4), split)
    rounded = scored(model, split)
    model.hardware = replace(model.hardware, bfloat16=False)
    assert 0.99 < np.corrcoef(rounded, scored(model, split))[0, 1] < 1


def test_a_readers_clicks_follow_each_other_and_each_still_comes_once(split):
    def readers_per_batch(together):
        sampler = ClickSampler(split.train.without(["user"]), split.train.labels == 1, 32, 4, 0, together)
        batches = [sampler.examples(step) for step in range(sampler.steps_per_epoch)]
        clicks = [zip(one.ids.to_pylist(), one.candidates.first(1).values, strict=True) for one in batches]
        readers = [len({tuple(one.history[row]) for row in range(len(one))}) for one in batches]
        return sorted(click for some in clicks for click in some), np.mean(readers)

    (clicks, alone), (grouped_clicks, grouped) = readers_per_batch(1), readers_per_batch(8)
    assert clicks == grouped_clicks and grouped < alone / 2
