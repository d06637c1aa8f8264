import csv
import io
import json

import pytest
from rich.console import Console
from scipy import stats

import bench
from tests.invented import EXAMPLE
from tests.latex import compiled, document, needs_latex

NAME = "=a_b & 50% <i> [red] \\x{ | $^~#"
TABLES = ("accuracy", "diversity", "mind", "slices", "cost")


@pytest.fixture
def results(cli, small):
    cli("run", "--models", f"random,mostpop,recentpop,{EXAMPLE}", "--data", small, "--seeds", 2)
    cli("export", "--model", "mostpop", "--output", "scores.tsv")
    cli("import", "scores.tsv", "--name", NAME)
    return bench.Results()


def test_every_table_in_every_format_says_that_it_is_synthetic(cli, results):
    for format in ("text", "latex", "markdown", "csv", "json"):
        for name in TABLES:
            assert "synthetic" in bench.table(results, name, format).lower()
        assert "synthetic" in cli("data", "stats", "--format", format).stdout.lower()


def test_long_form_holds_everything(results):
    records = {(r["model"], r["slice"], r["metric"]): r for r in json.loads(bench.table(results, format="json"))}
    assert {metric for _, _, metric in records} >= {"auc", "tradeoff", "fit_seconds", "scored_pairs", "diverse@10"}
    ours, theirs = (results.per_impression(model)["ndcg@10"].to_numpy() for model in ("MyModel", "mostpop"))
    record = records["MyModel", "all", "ndcg@10"]
    assert (record["value"], record["n"], record["seeds"]) == (pytest.approx(ours.mean()), len(ours), 2)
    test = record["versus"]["mostpop"]
    assert test["p_plain"] == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    assert test["low"] < test["difference"] < test["high"] and test["p_holm"] >= test["p_clustered"]
    assert records["mostpop", "no-history", "mrr"]["value"] == records["mostpop", "all", "mrr"]["value"]
    assert records["MyModel", "no-history", "auc"]["value"] == 0.5
    assert "versus" not in records["mostpop", "all", "tradeoff"]
    assert len(list(csv.DictReader(io.StringIO(bench.table(results, format="csv"))))) == len(records)


def test_marks(small):
    lines = bench.table(bench.run(f"random,{EXAMPLE}"), "mind", "markdown").splitlines()
    random, mine = (next(line for line in lines if line.startswith(f"| {name}")) for name in ("Random", "MyModel"))
    assert (random.count("†"), random.count("**"), mine.count("†"), mine.count("**")) == (4, 0, 0, 8)
    assert "training noise is not covered" in lines[-1]


def test_captions_and_footnotes(tiny_config, small):
    results = bench.run("mostpop,pbnr-2-1", small, test_sample=20)
    text = " ".join(bench.table(results, "2", with_paper=True).split())
    for words in (
        "sampled from 32",
        "live clicks",
        "cut short at 3 steps",
        "hidden history",
        "different data",
        "0.2699",
    ):
        assert words in text
    hidden = [r for r in json.loads(bench.table(results, "2", "json")) if r["slice"] == "no-history"]
    assert {(r["model"], r["best"], r["below_best"]) for r in hidden} == {
        ("mostpop", True, False),
        ("pbnr-2-1", False, False),
    }


def test_names_stay_text(results):
    assert NAME in bench.table(results, "mind")
    assert f"'{NAME}" in {row["model"] for row in csv.DictReader(io.StringIO(bench.table(results, format="csv")))}
    assert r"=a\_b \& 50% \<i\> \[red\] \\x{ \| \$^\~#" in bench.table(results, "mind", "markdown")
    assert r"=a\_b \& 50\% \textless{}i\textgreater{}" in bench.table(results, "mind", "latex")


def test_a_narrow_terminal_cuts_no_number(results):
    text = bench.table(results, "diversity", terminal=Console(width=80, force_terminal=True))
    assert f"{results.value('mostpop', 'tradeoff'):.4f}" in text and "…" not in text and text.count("MostPop") > 1


@needs_latex
def test_latex_compiles(results):
    compiled(document("".join(bench.table(results, name, "latex", with_paper=True) for name in TABLES)))


def test_compare(cli, results):
    overall, *slices = json.loads(cli("compare", "MyModel", "mostpop", "--format", "json").stdout)
    ours, theirs = (results.per_impression(model)["auc"].to_numpy() for model in ("MyModel", "mostpop"))
    assert (overall["wins"], overall["losses"]) == ((ours > theirs).sum(), (ours < theirs).sum())
    assert overall["difference"] == pytest.approx((ours - theirs).mean())
    assert overall["detectable"] > overall["high"] - overall["difference"] > 0
    assert all(row["wins"] + row["ties"] + row["losses"] == row["n"] for row in slices)
    same = json.loads(cli("compare", "mostpop", NAME, "--format", "json").stdout)[0]
    assert (same["p"], same["ties"]) == (1, same["n"])
