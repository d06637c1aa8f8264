import subprocess
import sys
from pathlib import Path

import pytest

import bench
from bench.commands.options import RunOptions
from tests.invented import write_model


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --models mostpop,nrsm", "Did you mean 'nrms'?"),
        ("run --models ,", "at least one model"),
        ("run --models mine.py", "Name the class too"),
        ("run --models mine.py:Mine", "no file mine.py"),
        ("run --models nrms --set nrms.epoch=1", "Did you mean 'epochs'?"),
        ("run --models nrms --set nrm.epochs=1", "Did you mean 'nrms'?"),
        ("run --models pbnr-1-1 --set pbnr.lamda=1", "Did you mean 'lambda'?"),
        ("run --models mostpop --set naml.dropot=1", "Did you mean 'dropout'?"),
        ("run --models mostpop --set pbnr.lamda=1", "Did you mean 'lambda'?"),
        ("run --models mostpop --set all.dropot=1", "Did you mean 'dropout'?"),
        ("run --models nrms --set nrms.epochs=0", "nrms.epochs cannot be 0"),
        ("run --models nrms --set nrms.learning_rate=nan", "nrms.learning_rate cannot be"),
        ("run --models nrms --set epochs=1", "needs its model's name"),
        ("run --models nrms --set nrms.epochs", "MODEL.KEY=VALUE"),
        ("run --models pbnr-1-1 --set pbnr.template={history}", "needs {candidate}"),
        ("run --models pbnr-1-1 --set pbnr.article={titel}", "{title}"),
        ("run --models mostpop --data mindsmall", "Did you mean 'mind-small'?"),
        ("run --models mostpop --data .", "holds no data that can be read"),
        ("run --models mostpop --split papr", "Did you mean 'paper'?"),
        ("run --models mostpop --config none.toml", "no file none.toml"),
        ("sweep lamda", "Did you mean 'lambda'?"),
        ("sweep ctr hour=1,2", "Did you mean 'hours'?"),
        ("sweep ctr hours=1,2 --metric ndcg10", "Did you mean 'ndcg@10'?"),
        ("sweep ctr hours", "Give the values too"),
        ("tune --models ctr --metric acu", "Did you mean 'auc'?"),
        ("table", "no results here yet"),
        ("table --results nowhere", "holds no results"),
    ],
)
def test_mistakes_are_named_before_any_work(cli, arguments, message):
    assert message in cli(*arguments.split(), status=1).stderr
    assert not list(Path().iterdir())


def test_mistakes_about_results(cli, small):
    cli("run", "--models", "mostpop,ctr", "--data", small)
    for arguments, message in (
        ("table --table acuracy", "'accuracy'?"),
        ("table --format tex", "Did you mean"),
        ("table --table slices --metric ndgc@5", "'ndcg@5'?"),
        ("compare mostpop crt", "'ctr'?"),
        ("compare mostpop ctr --metric tradeoff", "cannot be tested"),
        ("export --model ctr --seed 3", "no seed 3"),
        ("export --model ctr --view none", "Unknown view"),
        ("export --model ctr --output results", "directory"),
        ("import none.txt --name x", "no file none.txt"),
        ("check", "no reference"),
        ("clean unusd", "'unused'?"),
    ):
        assert message in cli(*arguments.split(), status=1).stderr


def test_a_model_that_cannot_be_loaded_says_what_to_do(cli, small):
    Path("empty").mkdir()
    assert (
        "give its folder"
        in cli("run", "--models", "pbnr-1-1", "--data", small, "--set", "pbnr.backbone=./empty", status=1).stderr
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[ctr]\nhours = \n", "line 2"),
        (b"hours = 3\n", "under a model's name"),
        (b"[crt]\nhours = 3\n", "'ctr'?"),
        (b"[CTR]\nhours = 3\n", "'ctr'?"),
        (b"[RecentPopp]\nhours = 3\n", "'recentpop'?"),
        (b"[naml]\ndropot = 0.1\n", "'dropout'?"),
        (b'[other]\nbase = "recentpop"\nhour = 3\n', "'hours'?"),
        (b"[ctr]\nhours = true\n", "ctr.hours cannot be True"),
        ("[ctr]\n".encode("utf-16"), "not UTF-8"),
        (b'[ctr]\nbase = "mostpop"\n', "name is taken"),
    ],
)
def test_bad_config_files(cli, content, message):
    Path("bench.toml").write_bytes(content)
    assert message in cli("run", "--models", "ctr", status=1).stderr


def test_settings_come_from_groups_the_file_and_set_in_that_order(cli, small):
    Path("bench.toml").write_bytes(b"\xef\xbb\xbf[ctr]\r\nhours = 2\r\n[all]\r\nhours = 1\r\nprior_shows = 1")
    cli("run", "--models", "recentpop,ctr", "--data", small, "--set", "ctr.prior_shows=7")
    assert [jobs[0].config for jobs in bench.Results().jobs.values()] == [
        {"hours": 1},
        {"hours": 2, "prior_shows": 7},
    ]


def test_a_new_variant_needs_only_the_file_and_a_changed_one_says_so(cli, tiny_config, small):
    with Path("bench.toml").open("a") as file:
        file.write('[pbnr-abstract]\nbase = "pbnr-1-1-star"\narticle = "{title}. {abstract} {entities}"\n')
    cli("run", "--models", "pbnr-abstract,pbnr-1-1-star", "--data", small, "--set", "pbnr.lambda=0.1")
    results = bench.Results()
    assert results.rows["pbnr-1-1-star"].label.startswith("PBNR (1-1)* [lambda=0.1")
    config = results.jobs["pbnr-abstract"][0].config
    assert (config["lambda"], config["article"]) == (0.1, "{title}. {abstract} {entities}")


def test_demo_budgets_apply_to_the_demo_alone():
    steps = [RunOptions(data).planner().row("pbnr-1-1").description.config["max_steps"] for data in ("demo", "other")]
    assert steps[0] and steps[1] is None


def test_help_imports_nothing_heavy():
    code = "import sys, bench.cli; print({'numpy', 'torch', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_settings_for_a_class_outside_the_run_are_no_mistake_but_a_near_miss_is(cli, small):
    write_model("models/mine.py", name="MyModel")
    write_model("models/other.py", name="MyModel2")
    run = ("run", "--models", "models/mine.py:MyModel", "--data", small)
    Path("bench.toml").write_text("[MyModel2]\na = 1\n[Unrelated]\na = 1\n")
    cli(*run)
    Path("bench.toml").write_text("[MyModell]\na = 1\n")
    assert "Did you mean 'MyModel'?" in cli(*run, status=1).stderr


@pytest.mark.parametrize(
    ("fault", "messages"),
    [
        ({"body": "def __init__(self): pass"}, ["mine.py: Mine.__init__", "super().__init__(config, seed)"]),
        ({"body": "def __init__(self, config, seed): pass"}, ["mine.py: Mine.__init__", "super().__init__("]),
        ({"body": "class Config:\n        size = 1"}, ["mine.py: Mine.Config", "class Config(bench.Settings)"]),
        ({"body": "def fit(self, train): pass"}, ["mine.py: Mine.fit", "def fit(self, train, validation, context)"]),
        ({"body": "inputs = 'live'"}, ["mine.py", 'inputs = {"live"}']),
        ({"body": "class Config(bench.Settings):\n        size: int"}, ["--set Mine.size=VALUE"]),
        ({"top": "import bad_syntax"}, ["bad_syntax.py, line 2"]),
        ({"top": "import raises"}, ["ZeroDivisionError", "raises.py, line 1"]),
        ({"top": "import absent"}, ["No module named 'absent'", "mine.py, line 4"]),
        ({"sign": "__import__('bad_syntax')"}, ["bad_syntax.py, line 2"]),
    ],
)
def test_mistakes_in_a_models_code_name_the_file_and_the_mend(cli, small, fault, messages):
    write_model("mine.py", **fault)
    Path("bad_syntax.py").write_text("A = 1\nB = = 2\n")
    Path("raises.py").write_text("1 / 0\n")
    output = cli("run", "--models", "mine.py:Mine", "--data", small, status=1).stderr
    assert all(message in output for message in messages) and "Traceback" not in output, output
