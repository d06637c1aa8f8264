"""Each model beside its plain version, in one run: `python -m tests.speed.models [NAME...]`."""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import bench
from baselines.groups import MODERN
from bench.data.readers.mind_news import read_news
from bench.data.simulate import SHAPES, simulate
from bench.device import Hardware, keep_freed_memory
from bench.evaluation.truth import Truth
from bench.execution.environment import environment
from bench.timing import seconds_of
from tests.invented import values_of
from tests.reference.language_model import PlainLanguageModel
from tests.reference.metrics import mind_metrics
from tests.reference.modern import EVERY_PLAIN
from tests.reference.t5 import PlainT5
from tests.speed.timing import clicks_per_second, plain_clicks_per_second, report, training_of, unbuilt

AT_CUTOFFS = ("hr", "ndcg", "gini", "topic", "new", "diverse")
METRICS = ["auc", "mrr", "mrr-first", *(f"{name}@{k}" for name in AT_CUTOFFS for k in (5, 10))]


def simulated(scale):
    with tempfile.TemporaryDirectory() as folder:
        simulate(Path(folder), SHAPES["mind-small"].scaled(scale))
        return bench.load(folder)


def sample():
    """Real rows if there are any. They have no abstracts, so they borrow those of other real articles."""
    if not (folder := os.environ.get("NEWSBENCH_TEST_DATA")):
        return simulated(0.03).split()
    data = bench.load(Path(folder, "mind-sample"))
    abstracts = read_news([Path(folder, "mind-full-rows/news.tsv")]).abstract
    articles = replace(
        data.train.articles, abstract=abstracts.take(np.arange(len(data.train.articles)) % len(abstracts))
    )
    return replace(data, train=replace(data.train, articles=articles), dev=replace(data.dev, articles=articles)).split()


def built(name, split, **settings):
    (model := unbuilt(name, **settings)).build_seeded(split.train)
    return model


def plain_metrics(part, scores):
    scores, labels = part.candidates.with_values(scores), part.candidates.with_values(part.labels)
    return [mind_metrics(scores[row], labels[row]) for row in np.flatnonzero(part.judgeable)]


def scoring(model, plain, test, where, plain_share=1):
    """Ours includes tokenising and 15 metrics; the plain version gets tokens for free and computes four."""
    test = replace(test, articles=replace(test.articles))  # a catalogue that the model has not yet tokenised
    ours = seconds_of(lambda: values_of(Truth.of(test), model.score(test.requests()), *METRICS))
    scores = []
    theirs = seconds_of(lambda: scores.append(plain.score(test.requests())))
    part = test.take(slice(0, int(len(test) * plain_share)))
    theirs += seconds_of(lambda: plain_metrics(part, scores[0][: len(part.labels)])) / plain_share
    report(f"{model.label} scoring and metrics, {where}, impressions/s", len(test) / ours, len(test) / theirs)


def neural(name, split):
    fields = {"naml": ["title", "abstract", "category", "subcategory"]}.get(name, ["title", "subcategory"])
    batch = 32 if name in ("miner", "plm-nr") else 128  # their plain versions are slow and large
    model = unbuilt(name, batch_size=batch, fields=fields, tokens=24, title_tokens=20)
    training = training_of(model, split)
    theirs = plain_clicks_per_second(name, training, split.articles, 1)
    report(f"{model.label} training, clicks/s", clicks_per_second(training, batch // 12), theirs)
    if name not in MODERN:
        scoring(model, EVERY_PLAIN[name](model, split.articles), split.test, "sample")
    if name == "nrms":
        test = simulated(1).dev
        scoring(model, EVERY_PLAIN[name](model, test.articles), test, "MINDsmall size", plain_share=0.02)


def metrics(split):
    test = split.train.take(np.arange(73_152) % len(split.train))
    scores, part = np.random.default_rng(0).random(len(test.labels)), test.take(slice(0, 1000))
    ours = len(test) / seconds_of(lambda: values_of(Truth.of(test), scores, *METRICS))
    report(
        "Metrics alone, impressions/s",
        ours,
        len(part) / seconds_of(lambda: plain_metrics(part, scores[: len(part.labels)])),
    )


def pbnr(split):
    model = built("pbnr-1-1-star", split)
    plain, requests = PlainT5(model.config.backbone), split.test.sample(8).requests()
    prompts = model.explain(requests)
    model.score(requests.take(slice(0, 1)))
    plain.p_yes(prompts[:4])
    ours, theirs = seconds_of(lambda: model.score(requests)), seconds_of(lambda: plain.p_yes(prompts))
    report("Exact PBNR scoring, prompts/s", len(prompts) / ours, len(prompts) / theirs)

    training = training_of(model, split)
    theirs = plain_clicks_per_second("pbnr", training, split.articles, 2)
    report("PBNR training, pairs/s", 4 * clicks_per_second(training, 4), 4 * theirs)


def decoder_only(split):
    model, exact = built("llm", split), built("llm", split, precision="float32")
    plain, requests = PlainLanguageModel(model.config.backbone), split.test.sample(8).requests()
    prompts, expected = model.explain(requests), []
    model.score(requests.take(slice(0, 1)))
    plain.yes_minus_no(prompts[:4])
    ours, theirs = (
        seconds_of(lambda: model.score(requests)),
        seconds_of(lambda: expected.extend(plain.yes_minus_no(prompts))),
    )
    report("Decoder-only scoring, prompts/s", len(prompts) / ours, len(prompts) / theirs)
    print(f"    In float32, scores differ by at most {np.abs(exact.score(requests) - expected).max():.1e}.")


def cached(split):
    model, requests = built("pbnr-cached", split), split.test.requests()
    model.score(requests)
    report(
        "Cached PBNR scoring, articles encoded, pairs/s",
        len(split.test.labels) / seconds_of(lambda: model.score(requests)),
    )


if __name__ == "__main__":
    keep_freed_memory()  # as in a job's process
    print(environment().hardware, Hardware.choose().describe())
    print(f"{'':62} {'newsbench':>11} {'plain':>10} {'ratio':>8}")
    data, others = sample(), {"metrics": metrics, "pbnr": pbnr, "llm": decoder_only, "cached": cached}
    for chosen in sys.argv[1:] or ["nrms", "naml", "lstur", "tanr", *MODERN, *others]:
        others[chosen](data) if chosen in others else neural(chosen, data)
