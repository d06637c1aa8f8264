from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy.special import expit

from bench.commands.options import RunOptions
from bench.data.impressions import click_log
from bench.data.tags import is_diverse
from bench.training.sampling import ClickSampler
from tests.invented import asked, fitted, impressions, ragged
from tests.reference.t5 import PlainT5, pairs_of
from tests.tiny import write_t5


def built(model, split):
    model.network = model.build(split.train)
    return model


@pytest.fixture(params=["tiny", "tiny flan", "google-t5/t5-small"])
def backbone(request, tmp_path):
    return request.param if "/" in request.param else str(write_t5(tmp_path / "t5", flan="flan" in request.param))


def test_equals_transformers(make, split, backbone):
    model, plain = built(make("pbnr-1-3-star", backbone=backbone, dropout=0), split), PlainT5(backbone)
    requests = asked(model, split, split.test.take(slice(0, 3)))
    np.testing.assert_allclose(expit(model.score(requests)), plain.p_yes(model.explain(requests)), atol=1e-4)

    examples = ClickSampler(split.train, split.train.labels == 1, 2, 4, 0).examples(0)
    model.network.train()
    losses = [model.loss(examples), plain.loss(*pairs_of(model.explain(examples), 4), weight=0.4)]
    sum(losses).backward()
    torch.testing.assert_close(*losses, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(model.network.embedding.grad, plain.model.shared.weight.grad, atol=1e-4, rtol=1e-3)
    bias = plain.model.encoder.block[0].layer[0].SelfAttention.relative_attention_bias.weight
    torch.testing.assert_close(model.network.encoder.bias.grad, bias.grad, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "hidden", "tag", "facts"),
    [
        ("pbnr-1-1", (), "", "The user read N000001, N000002."),
        ("pbnr-2-1", (), "", "The user likes b, c. The user read N000001, N000002."),
        ("pbnr-2-1", ["history"], "", "The user likes b, c. The user read nothing."),
        ("pbnr-1-2-star", (), " (popular)", "The user read N000001, N000002."),
        ("pbnr-3-3-star", (), " (diverse)", "The user read N000001, N000002. The user now wants more diverse topics."),
    ],
)
def test_prompts(make, split, name, hidden, tag, facts):
    model = built(make(name, article="{title}", history=2), split)
    part = impressions([[1, 0], [1, 0], [0, 1], [1, 0]], histories=[[1, 1, 2]] * 4, categories="abc")
    requests = part.take(slice(3, 4)).requests().seen_by(model.inputs, click_log(part)).without(hidden)
    assert model.explain(requests)[0] == f"qnli question: N000000{tag} sentence: {facts} Will the user read it?"


def test_tags_come_from_the_history_that_the_model_sees(make, split):
    model, part = built(make("pbnr-1-3-star"), split), impressions([[1, 0]], histories=[[0]], categories="ab")
    assert "(personal)" in model.explain(part.requests())[0]
    assert "(diverse)" in model.explain(part.requests().without(["history"]))[0]


def test_a_long_prompt_loses_its_oldest_clicks(make, split):
    model = built(make("pbnr-1-1", history=200), split)
    requests = replace(
        split.test.requests().take(slice(0, 1)), history=ragged([np.arange(200) % 160]), candidates=ragged([[0, 150]])
    )
    prompts, titles = model.prompts(requests), split.articles.title.to_pylist()
    assert ((prompts.tokens.lengths > 505) & (prompts.tokens.lengths <= 512)).all()
    for text, candidate in zip(model.explain(requests), (0, 150), strict=True):
        assert f"{titles[candidate]} sentence:" in text and text.endswith(
            f"{titles[199 % 160]}. Will the user read it?"
        )
    assert len(set(model.score(requests))) == 2


def test_a_huge_candidate_keeps_its_start_and_the_question(make, split):
    model, part = built(make("pbnr-1-3-star", article="{title}"), split), impressions([[1, 0]], histories=[[1]])
    part = replace(part, articles=replace(part.articles, title=pa.array(["chef " * 900, "soup"])))
    huge, usual = model.explain(part.requests())
    assert huge.startswith("qnli question: chef")
    assert huge.endswith("(personal) sentence: The user read nothing. Will the user read it?")
    assert usual == "qnli question: soup (personal) sentence: The user read soup. Will the user read it?"


@pytest.mark.parametrize(
    ("settings", "rate"),
    [
        ({"max_steps": 200}, 1e-4),
        ({"max_steps": 4000}, 4e-4),
        ({"max_steps": 50_000}, 1e-3),
        ({"max_steps": None}, 1e-3),
        ({"max_steps": 200, "learning_rate": 1e-3}, 1e-3),
    ],
)
def test_the_default_rate_follows_the_runs_length(settings, rate):
    given = {f"pbnr.{key}": value for key, value in settings.items()}
    (row,) = RunOptions("other", settings=given).planner().rows("pbnr-1-1")
    assert row.description.config["learning_rate"] == rate
    assert ("learning_rate" in row.label + row.settings_note) == ("learning_rate" in settings)


def test_the_demos_budget_is_part_of_a_jobs_identity():
    demo, whole = (
        RunOptions(settings=given).planner().row("pbnr-1-1").description for given in ({}, {"pbnr.fine_tune": "whole"})
    )
    assert "fine_tune" in demo.keyed(demo.config) and "fine_tune" not in whole.keyed(whole.config)


def test_lambda_changes_the_weights(make, split):
    first, second = (fitted(make("pbnr-1-1", **{"lambda": weight}), split) for weight in (0, 1))
    assert not torch.allclose(first.network.embedding, second.network.embedding, atol=1e-5)


@pytest.mark.parametrize(("name", "diverse"), [("pbnr-3-3-star", True), ("pbnr-4-3-star", False)])
def test_control_variants_use_their_own_clicks(make, split, name, diverse):
    model, train = make(name), split.train
    tags = is_diverse(train.history, train.candidates, split.articles.category_codes, 4)
    assert set(tags[model.training_clicks(train)]) == {diverse}
    assert set(tags[train.candidates.spread(model.validation_rows(train)) & (train.labels == 1)]) == {diverse}


def test_shards_cover_every_request_and_keep_shared_prompts_together(make, split):
    model, requests = make("pbnr-1-1"), split.train.requests()
    shards = model.shards(requests)
    assert len(shards) > 1 and sorted(np.concatenate(shards)) == list(range(len(requests)))
    assert len(model.shards(requests.without(["history"]))) == 1
