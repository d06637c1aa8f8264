from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from safetensors.torch import load_file

import bench
from bench.training.sampling import ClickSampler
from pbnr.backbones.prefix_tree import PrefixTree
from pbnr.backbones.protocol import Answers
from tests.invented import asked, impressions, ragged
from tests.reference.language_model import PlainLanguageModel
from tests.reference.t5 import pairs_of
from tests.tiny import LANGUAGE_MODELS, SMOL, write_language_model


def built(model, split):
    model.network = model.build(split.train)
    return model


@pytest.mark.parametrize("kind", LANGUAGE_MODELS)
def test_scores_and_gradients_equal_transformers(make, split, tmp_path, kind):
    backbone = write_language_model(tmp_path / kind, kind)
    model, plain = built(make("pbnr-1-3-star", backbone=backbone, dropout=0), split), PlainLanguageModel(backbone)
    assert getattr(model.backbone, "shares_beginnings", False) == (kind in ("llama", "qwen3", "gpt2"))
    requests = asked(model, split, split.test.take(slice(0, 12)))
    expected = plain.yes_minus_no(model.explain(requests))
    assert np.ptp(expected) > 1e-3
    np.testing.assert_allclose(model.score(requests), expected, atol=1e-3 * np.ptp(expected))

    examples = ClickSampler(split.train, split.train.labels == 1, 2, 4, 0).examples(0)
    model.network.train()
    losses = [model.loss(examples), plain.loss(*pairs_of(model.explain(examples), 4), weight=0.4)]
    sum(losses).backward()
    torch.testing.assert_close(*losses, atol=1e-4, rtol=1e-4)
    ours = model.network.embedding if kind == "mt5" else model.backbone.model.get_input_embeddings().weight
    torch.testing.assert_close(ours.grad, plain.model.get_input_embeddings().weight.grad, atol=1e-4, rtol=1e-3)


def test_the_default_llm_equals_transformers_in_its_chat_template(make, split):
    model, plain = built(make("llm", backbone=SMOL, history=2, article="{title}"), split), PlainLanguageModel(SMOL)
    assert model.backbone.shares_beginnings
    part = impressions([[1, 0], [0, 1]], candidates=[[0, 1], [1, 2]], histories=[[2, 3], []], categories="abcd")
    question = "The user read {}. Will the user read this article? Answer yes or no.\nN00000{}"
    pairs = [("N000002, N000003", 0), ("N000002, N000003", 1), ("nothing", 1), ("nothing", 2)]
    chats = [[{"role": "user", "content": question.format(*pair)}] for pair in pairs]
    prompts = plain.tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    assert model.explain(part.requests()) == prompts
    np.testing.assert_allclose(model.score(part.requests()), plain.yes_minus_no(prompts), atol=1e-4)


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=90), min_size=1, max_size=8))
@example([[0, last] for last in range(70)] + [[1] * 90])
def test_the_tree_attends_like_each_prompt_alone(prompts):
    tree = PrefixTree(ragged(prompts), torch.device("cpu"))
    assert len(tree.tokens) == len({tuple(prompt[: end + 1]) for prompt in prompts for end in range(len(prompt))})
    query, key, value = torch.randn(3, 1, 2, len(tree.tokens), 4, generator=torch.Generator().manual_seed(0))
    mixed = tree.attend(query, key, value, 0.0, None).transpose(1, 2)
    for prompt, path in zip(prompts, tree.paths, strict=True):
        nodes = path[: len(prompt)]
        assert tree.tokens[nodes].tolist() == prompt
        alone = torch.nn.functional.scaled_dot_product_attention(
            query[:, :, nodes], key[:, :, nodes], value[:, :, nodes], is_causal=True
        )
        torch.testing.assert_close(mixed[:, :, nodes], alone)


def test_a_history_is_read_once_and_a_long_one_loses_its_oldest_clicks(make, split, tmp_path):
    model = built(make("pbnr-2-1", backbone=write_language_model(tmp_path / "m", "llama"), history=200), split)
    requests = replace(
        asked(model, split).take(slice(0, 1)), history=ragged([np.arange(40)]), candidates=ragged([range(30)])
    )
    read = []
    model.backbone.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel()))
    model.score(requests)
    assert sum(read) < len(model.prompts(requests).tokens.values) / 10

    long = model.prompts(replace(requests, history=ragged([np.arange(200) % 160])))
    assert ((long.tokens.lengths > 500) & (long.tokens.lengths <= 512)).all()
    assert long.texts[0].as_py().startswith("( user ) The user likes ")
    assert long.texts[0].as_py().endswith(f"{split.articles.title[0]} ) {{ 2025 ( ")


@pytest.mark.parametrize("kind", ["mt5", "bart", "llama"])
def test_only_what_is_tuned_is_stored_and_it_serves_again(cli, small, tmp_path, kind):
    Path("bench.toml").write_text(
        f'[all]\nbackbone = "{write_language_model(tmp_path / kind, kind)}"\nmax_steps = 3\nvalidation_sample = 5\n'
        + "".join(
            f'[{name}]\nbase = "pbnr-1-1-star"\nfine_tune = {extent}\n'
            for name, extent in (("whole", '"whole"'), ("top", 1), ("untrained", '"none"'))
        )
    )
    results = bench.run("whole,top,untrained", small, test_sample=6)
    counts = {name: jobs[0].costs["parameters"] for name, jobs in results.jobs.items()}
    assert counts["whole"] > 2 * counts["top"] > counts["untrained"] == 0
    weights = load_file(results.store.fit(results.jobs["top"][0].fit_key).path / "model/weights.safetensors")
    assert sum(weight.numel() for weight in weights.values()) == counts["top"]
    assert len({tuple(results.scores(name).round(5)) for name in counts}) == 3
    assert len(bench.recommend("top", read=["Keeper plans cup"], top=3, results=results)) == 3


def test_llm_is_not_trained_so_it_runs_once(small, tmp_path):
    settings = {"llm.backbone": write_language_model(tmp_path / "m", "gpt2")}
    (job,) = bench.run("llm", small, seeds=3, test_sample=4, settings=settings).jobs["llm"]
    assert (job.fit.steps, job.fit.cut_short) == (0, False)


def test_a_decoders_top_layer_learns(small, tmp_path):
    backbone = write_language_model(tmp_path / "m", "llama")
    settings = {"backbone": backbone, "fine_tune": 1, "max_steps": 60, "history": 1, "validate_every": 30}
    results = bench.run("pbnr-1-1", small, test_sample=4, settings={f"all.{key}": settings[key] for key in settings})
    first, second = (point["loss"] for point in results.jobs["pbnr-1-1"][0].fit.curve)
    assert second < first - 0.1


def test_bfloat16_leaves_no_ties(make, split, tmp_path):
    model = built(make("llm", backbone=write_language_model(tmp_path / "m", "llama"), precision="bfloat16"), split)
    requests = asked(model, split, split.test.take(slice(0, 20)))
    assert len(set(model.score(requests))) == len(set(model.explain(requests)))


def test_unfit_backbones_are_refused_by_name(make, split, tiny, tmp_path):
    with pytest.raises(bench.BenchError, match="is an encoder, which cannot answer"):
        built(make("llm", backbone=tiny["encoder"]), split)
    with pytest.raises(bench.BenchError, match="needs a T5"):
        built(make("pbnr-cached", backbone=write_language_model(tmp_path / "m", "gpt2")), split)


@pytest.mark.parametrize(
    ("yes", "no", "tokens", "turn"),
    [([0, 7, 2], [0, 8, 2], [[0, 7, 2], [0, 8, 2]], 1), ([5, 7, 9, 1], [5, 8, 1], [[5, 7], [5, 8]], 1)],
)
def test_the_score_is_read_where_the_answers_part(yes, no, tokens, turn):
    answers = Answers.of(yes, no)
    assert (answers.tokens.tolist(), answers.turn) == (tokens, turn)
