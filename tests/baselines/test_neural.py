import numpy as np
import pytest
import torch

from bench import BenchError, load
from bench.evaluation.truth import Truth
from bench.training.sampling import ClickSampler
from tests.invented import asked, fitted, scored, values_of
from tests.reference.modern import EVERY_PLAIN
from tests.tiny import write_encoder

ALL_FIELDS = ["title", "abstract", "category", "subcategory"]
CASES = [
    ("nrms", {}),
    ("nrms", {"fields": ["title"]}),
    ("naml", {"fields": ALL_FIELDS}),
    ("tanr", {}),
    ("lstur", {"user_masking": 0}),
    ("lstur", {"user_masking": 0, "mode": "con", "fields": ALL_FIELDS}),
    ("npa", {"fields": ALL_FIELDS}),
    ("fastformer", {"width": 16}),
    ("caum", {}),
    ("miner", {"mapped_to": 12, "tokens": 9}),
    ("plm-nr", {"tokens": 9, "encoder_learning_rate": 0.01}),
    ("plm-nr", {"tuned_layers": 0, "fields": ALL_FIELDS}),
    ("docvec", {}),
    ("late-fusion", {}),
    ("late-fusion", {"loss": "contrastive", "length": 1}),
    ("pp-rec", {"prior_shows": 2}),
]


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_equals_the_plain_version(make, uneven, tmp_path, name, settings):
    if "encoder" in make(name).config.model_dump():
        settings = settings | {"encoder": str(write_encoder(tmp_path / "encoder", "bert"))}
    else:
        settings = settings | {"title_tokens": 8}
    model = fitted(make(name, dropout=0, history=9, learning_rate=0.02, **settings), uneven)
    plain = EVERY_PLAIN[name](model, uneven.articles)
    np.testing.assert_allclose(scored(model, uneven), plain.score(asked(model, uneven)), atol=1e-4, rtol=1e-5)

    train = uneven.train.seen_by(model.inputs, uneven.training_log)
    examples = ClickSampler(train, train.labels == 1, 32, 4, 0, together=8).examples(0)
    model.network.train()
    losses = [model.loss(examples), plain.train().loss(examples)]
    sum(losses).backward()
    torch.testing.assert_close(*losses)
    for weight_name, weight in model.network.named_parameters():
        expected = plain.weights[weight_name].grad
        assert expected is not None, f"the paper's equations have no use for {weight_name}"
        torch.testing.assert_close(weight.grad.to_dense(), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("name", sorted(EVERY_PLAIN))
def test_learns(make, name):
    demo = load().split()
    quick = 0.003 if name == "fastformer" else 0.01
    models = [fitted(make(name, max_steps=60, learning_rate=rate), demo) for rate in (1e-12, quick)]
    untrained, trained = (values_of(Truth.of(demo.test), scored(model, demo), "auc")["auc"].mean() for model in models)
    assert trained > max(0.7, untrained + 0.03)


@pytest.mark.parametrize("sizes", ["", "4 3\n"])
def test_glove_vectors(make, split, tmp_path, sizes):
    (tmp_path / "glove.txt").write_text(sizes + 'chef 0.5 1 -2\nChef 9 9 9\n" 1 2 3\n. . . 4 5 6\n')
    model = make("nrms", words=str(tmp_path / "glove.txt"))
    table = model.build(split.train).words.weight
    assert table[model.tokenizer.encode('CHEF sings "').ids].tolist() == [[0.5, 1, -2], [0, 0, 0], [1, 2, 3]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 2\nb nan 2\n", "word 'b': a number is NaN"),
        ("a 1 2\nb 1\n", "line 2: not a word and 2 numbers"),
        ("a\t1\t2\n", "with spaces"),
        ("4 3\n", "not a GloVe text file"),
    ],
)
def test_bad_glove_files(make, split, tmp_path, content, message):
    (tmp_path / "glove.txt").write_text(content)
    with pytest.raises(BenchError, match=message):
        make("nrms", words=str(tmp_path / "glove.txt")).build(split.train)


def test_default_word_vectors_have_gloves_size_and_spread(make, split):
    table = make("nrms", words="sentence-transformers/all-MiniLM-L6-v2").build(split.train).words.weight.detach()
    assert table.shape[1] == 300
    assert (float(table.std()), float(table.mean())) == pytest.approx((0.4, 0), abs=1e-4)
