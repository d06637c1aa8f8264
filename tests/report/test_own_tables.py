"""Tables that users define, and the marks that keep a table from misleading."""

import csv
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest

import bench
from bench.evaluation.significance import holm
from bench.report.latex_text import escape
from tests.invented import EXAMPLE, ROOT, command
from tests.latex import compiled, document, needs_latex

VARIANTS = f'[short]\nbase = "{EXAMPLE}"\nhistory = 1\n[long]\nbase = "{EXAMPLE}"\nhistory = 50\n'


@pytest.fixture(scope="module")
def folders(tmp_path_factory, small):
    """The demo with six rows, and other data with some of them."""
    root = tmp_path_factory.mktemp("tables")
    (root / "bench.toml").write_text(VARIANTS)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        bench.run(f"random,mostpop,ctr,{EXAMPLE},short,long")
        bench.run(f"mostpop,ctr,{EXAMPLE}", small, settings={"ctr.hours": 2})
    return root / "results/demo", root / "results/small"


@pytest.fixture
def table(cli, folders):
    return lambda *options, status=0: cli("table", "--results", folders[0], *options, status=status)


def grid(output):
    rows = [
        [cell.strip() for cell in line.strip("|").split(" |")] for line in output.stdout.splitlines() if line[:1] == "|"
    ]
    return {re.match(r"[ -~]*", row[0])[0]: row[1:] for row in rows if row[0] != ":--"}


def records(output):
    return {(r["model"], r["slice"], r["metric"]): r for r in json.loads(output.stdout)}


def test_columns_give_just_those_records(table):
    found = records(table("--columns", "auc,ndcg@3,no-history/mrr,fit_seconds", "--format", "json"))
    assert {key[1:] for key in found} == {
        ("all", "auc"),
        ("all", "ndcg@3"),
        ("no-history", "mrr"),
        ("all", "fit_seconds"),
    }


def test_ours_is_tested_against_each_other_row(table):
    options = ("--columns", "auc,calibration@5", "--ours", "MyModel")
    found = records(table(*options, "--format", "json"))
    ours = found["MyModel", "all", "auc"]
    tests = list(ours["versus"].values())
    assert [test["p_holm"] for test in tests] == pytest.approx(holm(np.array([test["p_clustered"] for test in tests])))
    assert found["ctr", "all", "auc"]["versus"]["random"]["p_holm"] is None
    others = {key: r["value"] for key, r in found.items() if key[0] != "MyModel"}
    highest = max(value for key, value in others.items() if key[2] == "auc")
    lowest = min(value for key, value in others.items() if key[2] != "auc")
    gains = [ours["value"] / highest - 1, 1 - found["MyModel", "all", "calibration@5"]["value"] / lowest]

    shown = grid(table(*options, "--format", "markdown"))
    assert list(shown)[-3:] == ["MyModel", "Improvement", "p"] and shown["Improvement"] == [
        f"{gain:+.2%}" for gain in gains
    ]
    assert shown["Random"][0].endswith("†") and "↓" in shown["Model"][1]
    ranked = sorted((row[0] for row in list(shown.values())[1:-2]), key=lambda cell: re.search(r"[\d.]+", cell)[0])
    assert ranked[-1].startswith("**") and any(cell.startswith("<u>") for cell in ranked[-3:-1])
    assert grid(table("--columns", "auc", "--ours", "random", "--format", "markdown"))["CTR"][0].endswith("‡")
    flat = {
        row["model"]: row
        for row in csv.DictReader(io.StringIO(table(*options[:1], "auc", *options[2:], "--format", "csv").stdout))
    }
    assert float(flat["ctr"]["versus_reference_p_holm"]) == ours["versus"]["ctr"]["p_holm"]


def test_an_ablation_shows_the_variants_and_their_change(table, folders):
    shown, results = grid(table("--ablation", "MyModel", "--format", "markdown")), bench.Results(folders[0])
    assert list(shown) == ["Model", "MyModel", "long", "short"] and "(" not in shown["MyModel"][0]
    assert f"({results.value('short') - results.value('MyModel'):+.4f})" in shown["short"][0]
    assert "no variants" in table("--ablation", "ctr", status=1).stderr


def test_a_definition_in_the_settings_file(table, cli, folders):
    Path("bench.toml").write_text(
        f'[tables.main]\nresults = "{folders[0]}"\ncolumns = ["mrr"]\nmodels = ["ctr", "random", "short"]\n'
        'caption = "Ours & theirs."\nlabel = "tab:mine"\n'
        'groups = { "Live 100%" = ["mostpop", "ctr"], Blind = "random" }\nrename = { short = "A_b" }\n'
    )
    shown = grid(cli("table", "--table", "main", "--format", "markdown"))
    assert list(shown) == ["Model", r"A\_b", "*Live 100%*", "MostPop", "CTR", "*Blind*", "Random"]
    latex = cli("table", "--table", "main", "--format", "latex").stdout
    assert r"\caption{Ours \& theirs. demo (SYNTHETIC" in latex and r"\label{tab:mine}" in latex
    assert "Other" in cli("table", "--table", "main", "--rename", "short=Other").stdout
    cli("run", "--models", "mostpop")


def test_rows_are_kept_or_dropped_by_their_inputs(table):
    options = ("--table", "mind", "--format", "markdown", "--sort", "auc")
    assert list(grid(table(*options, "--with-inputs", "live"))) == ["Model", "CTR", "MostPop"]
    blind = grid(table(*options, "--without-inputs", "live"))
    assert set(blind) == {"Model", "Random", "MyModel", "short", "long"} and list(blind.values())[1][0].startswith("**")


def test_the_default_is_still_the_papers_two_tables(table):
    text = table("--format", "markdown").stdout
    assert re.findall("### (.*)", text) == ["Accuracy", "Accuracy and diversity"] and "<u>" not in text
    assert text.index("Beyond the paper") < text.index("Random") < text.index("Own models") < text.index("MyModel")


def test_datasets_stand_side_by_side(table, folders):
    both = table("--results", folders[1], "--columns", "auc", "--ours", "MyModel", "--format", "markdown")
    shown, values = grid(both), [bench.Results(folder).value("ctr") for folder in folders]
    assert shown["Model"] == ["demo: AUC", "small: AUC"] and shown["Random"][1] == "–"
    assert all(f"{value:.4f}" in cell for value, cell in zip(values, shown["CTR"], strict=True))
    assert r"On small: CTR \[hours=2\]." in both.stdout


def test_labels_differ_and_titles_are_true(cli, folders):
    choices = [
        (),
        ("--table", "mind"),
        ("--columns", "auc"),
        ("--table", "slices"),
        ("--table", "slices", "--metric", "mrr"),
    ]
    latex = "".join(
        cli("table", "--results", one, "--format", "latex", *more).stdout for one in folders for more in choices
    )
    labels = re.findall(r"\\label\{(.*)\}", latex)
    assert len(labels) == len(set(labels)) == 12 and "MIND" not in latex


def test_a_gap_that_only_few_seeds_leave_unmarked_says_so(small):
    Path("m.py").write_text(
        "import bench\nclass Wobbly(bench.Recommender):\n    inputs = {'live'}\n"
        "    def score(self, requests):\n"
        "        return -requests.live.clicks(6) if self.seed else requests.pair_hashes(1) / 1.0\n"
    )
    results = bench.run("ctr,mostpop,m.py:Wobbly", seeds=2)
    text = bench.table(results, format="markdown", columns="auc")
    assert results.value("Wobbly") < results.value("mostpop")
    assert re.search(r"MostPop.*† \|", text) and re.search(r"Wobbly.*\d\? \|", text) and "this is no tie" in text


def test_small_and_untested_columns_say_so(table):
    output = table("--columns", "cold-users/auc,tradeoff,coverage@5", "--format", "markdown")
    shown = grid(output)
    assert not any(re.search("[*†]|<u>", row[0]) for row in shown.values())
    small, untested, same = (heading[-1] for heading in shown["Model"])
    assert f"{small} Fewer than 20 impressions: too small to rank by" in output.stdout
    assert f"{untested} One number for the whole slice, so it is not tested" in output.stdout and same == untested
    assert "not tested" in table("--table", "3").stdout and "too small" in table("--table", "slices").stdout


@needs_latex
def test_any_label_compiles(table):
    names = (
        "--rename",
        "ctr=λ=0.4",
        "--rename",
        "random=Őő ≤ 模型 🙂 Þ ą",
        "--group",
        "Ω²=mostpop",
        "--caption",
        "Ðα_1",
    )
    latex = table("--columns", "auc,freshness@5", "--ours", "MyModel", *names, "--format", "latex").stdout
    assert r"$\lambda$=0.4" in latex
    letters = "".join(escape(chr(code)) + " " for code in (*range(0x530), *range(0x1E00, 0x2300), 0xFB01, 0xFFFD))
    compiled(document(latex + table("--ablation", "MyModel", "--format", "latex").stdout + r"\raggedright " + letters))


@pytest.mark.parametrize("format", ["text", "markdown", "csv"])
def test_redirected_output_is_written_whatever_the_encoding(folders, format):
    options = ("--results", folders[0], "--format", format, "--rename", "ctr=λ")
    assert "λ" in command("table", *options, PYTHONIOENCODING="cp1252").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--table", "mind", "--metric", "hr@5"), "use --columns hr@5"),
        (("--metric", "hr@5", "--format", "json"), "use --columns hr@5"),
        (("--table", "mind", "--columns", "auc"), "columns of its own"),
        (("--ours", "Mymodel"), "Did you mean 'MyModel'"),
        (("--ours", "ctr", "--without-inputs", "live"), "would drop ctr"),
        (("--with-inputs", "clicks"), "Unknown input"),
        (("--rename", "nobody=X"), "Unknown model or dataset"),
        (("--rename", "ctr"), "NAME=LABEL"),
        (("--group", "A=ctr", "--group", "B=ctr"), "two groups"),
        (("--label", "a}b"), "label cannot be"),
        (("--table", "main"), "Unknown table"),
        (("--config", f"{ROOT}/absent.toml", "--table", "main"), "no file"),
    ],
)
def test_mistakes_are_named(table, options, message):
    assert message in table(*options, status=1).stderr
