"""A job runs again when something that decides its numbers has changed, and only then."""

import json
import shutil
from pathlib import Path

import pytest

import bench
from bench.planning.code import syntax_key
from tests.invented import ROOT, all_scores, command, done_again, write_model


@pytest.fixture
def auc(cli, small):
    """Runs `own/model.py:Mine`, and gives its AUC and whether it was reused."""

    def run(*more):
        output = cli("run", "--models", "own/model.py:Mine", "--data", small, *more)
        return round(bench.Results().value("Mine"), 9), not done_again(output)

    return run


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def assert_follows(auc, set_sign):
    """The model multiplies its scores by a sign that `set_sign` writes somewhere."""
    set_sign("+1")
    first, _ = auc()
    assert auc() == (first, True) and first != 0.5 and not bench.Results().outdated
    set_sign("-1")
    assert list(bench.Results().outdated) == ["Mine"]
    assert auc() == (round(1 - first, 9), False)
    set_sign("+1")
    assert auc() == (first, True)


HERE = "Path(__file__).parent"
IMPORTS = {
    "a folder without __init__": ("from utils.sign import SIGN", "SIGN"),
    "inside score": ("def sign():\n    from utils.sign import SIGN\n    return SIGN", "sign()"),
    "by a computed name": ("import importlib", "importlib.import_module('utils.' + 'sign').SIGN"),
    "through sys.path": (f"sys.path.insert(0, str({HERE} / 'utils'))\nfrom sign import SIGN", "SIGN"),
    "by its location": (
        f"from importlib.util import *\nspec = spec_from_file_location('s', {HERE} / 'utils/sign.py')\n"
        "spec.loader.exec_module(found := module_from_spec(spec))",
        "found.SIGN",
    ),
    "through runpy": ("import runpy", f"runpy.run_path(str({HERE} / 'utils/sign.py'))['SIGN']"),
    "through exec": (f"exec(({HERE} / 'utils/sign.py').read_text())", "SIGN"),
}


@pytest.mark.parametrize("way", IMPORTS)
def test_a_helper_counts_however_it_is_imported(auc, way):
    write_model("own/model.py", *IMPORTS[way])
    assert_follows(auc, lambda sign: write("own/utils/sign.py", f"SIGN = {sign}"))


def test_a_helper_elsewhere_on_the_path_counts(auc, monkeypatch):
    monkeypatch.syspath_prepend(Path("library").resolve())
    write_model("own/model.py", "from sign import SIGN", "SIGN")
    assert_follows(auc, lambda sign: write("library/sign.py", f"SIGN = {sign}"))


def test_comments_formatting_unused_modules_and_moving_change_nothing(auc, small):
    write_model("own/model.py", "from helper import SIGN\nif False:\n    import unused", "SIGN")
    write("own/helper.py", "SIGN = 1")
    write("own/unused.py", "A = 1")
    first, _ = auc()
    write("own/helper.py", "# The direction.\nSIGN = (\n    1\n)\n")
    write("own/unused.py", "A = 2")
    write("own/model.py", "# Mine.\n" + Path("own/model.py").read_text())
    assert not bench.Results().outdated and auc() == (first, True)
    key = bench.Results().job_key("Mine")
    assert bench.run(f"{shutil.move('own', 'moved')}/model.py:Mine", small).job_key("Mine") == key


def test_work_begun_with_a_late_helper_is_not_mixed_with_its_successor(cli, auc, small):
    fit = "def fit(self, *_):\n        self.sign = __import__('late').SIGN"
    write_model("own/model.py", sign="self.sign * (1 if Path('go').exists() else 1 / 0)", body=fit)
    write("own/late.py", "SIGN = 1")
    cli("run", "--models", "own/model.py:Mine", "--data", small, status=1)
    write("own/late.py", "SIGN = -1")
    write("go", "")
    second, _ = auc()
    write("own/late.py", "SIGN = 1")
    assert auc()[0] == round(1 - second, 9) != second


def test_a_run_uses_the_code_that_it_began_with(cli, small):
    fit = f"def fit(self, *_):\n        ({HERE} / 'helper.py').write_text('SIGN = -1')\n        self.sign = SIGN"
    write_model("own/model.py", "from helper import SIGN", "self.sign", fit)
    write("own/helper.py", "SIGN = 1")
    output = cli("run", "--models", "own/model.py:Mine", "--data", small, "--seeds", 2)
    assert all_scores()["Mine", "all", 0] == all_scores()["Mine", "all", 1]
    assert "code that has since changed" in output.stdout


@pytest.mark.parametrize(
    ("declared", "path"),
    [
        ("NameOrPath | None = 'in/sign.txt'", "self.config.source"),
        ("str = 'in/sign.txt'", "self.config.source"),
        ("Path = Path('in/sign.txt')", "self.config.source"),
        ("list[str] = ['in/sign.txt']", "self.config.source[0]"),
        ("dict[str, list[Path]] = {'a': [Path('in/sign.txt')]}", "self.config.source['a'][0]"),
        ("str = 'in'", "self.config.source, 'sign.txt'"),
        ("str = '.'", "self.config.source, 'in/sign.txt'"),
        ("str = '../in/sign.txt'", f"{HERE}, self.config.source"),
    ],
)
def test_a_file_counts_whatever_the_type_of_its_setting(auc, declared, path):
    config = f"class Config(bench.Settings):\n        source: {declared}"
    write_model("own/model.py", "from bench.model import NameOrPath", f"int(Path({path}).read_text())", config)
    assert_follows(auc, lambda sign: write("in/sign.txt", sign))


def test_a_log_that_the_model_writes_does_not_count(auc):
    body = "class Config(bench.Settings):\n        log: str = 'log.txt'\n        separator: str = '/'\n"
    body += "    def fit(self, *_):\n        print('fitted', file=open(self.config.log, 'a'))"
    write_model("own/model.py", body=body)
    write("log.txt", "earlier\n")
    assert [auc()[1], auc()[1]] == [False, True] and Path("log.txt").read_text() == "earlier\nfitted\n"


def test_a_changed_file_of_a_built_in_model_counts(cli, small):
    run = ("run", "--models", "naml", "--data", small, "--set", "naml.words=glove.txt", "--set", "naml.max_steps=1")
    for content, again in (("chef 1 2\n", True), ("chef 2 1\n", True), ("chef 1 2\n", False)):
        write("glove.txt", content)
        assert bool(done_again(cli(*run))) == again


def test_a_class_object_is_never_taken_for_an_earlier_one(small):
    class Live(bench.Recommender):
        def score(self, requests):
            return sign * requests.candidates.values

    sign = 1
    first = bench.run([Live], small).value("Live")
    sign = -1
    assert bench.run([Live], small).value("Live") == pytest.approx(1 - first)


def test_a_modules_name_is_the_one_that_earlier_pythons_stored():
    source = b"import os\nfrom a import b\nclass C(b):\n    def f(self, x=0):\n        return f'{x:>{os}}'\n"
    assert syntax_key(source) == "e04ce57a4112f8424035" != syntax_key(b"lazy " + source)


def test_only_a_version_makes_a_built_in_model_run_again(tiny_config, small):
    for package in ("bench", "baselines", "pbnr"):
        shutil.copytree(ROOT / package, package, ignore=shutil.ignore_patterns("__pycache__"))
    write_model("own/model.py")
    run = ("run", "--models", "mostpop,ctr,own/model.py:Mine", "--data", small)
    assert len(done_again(command(*run))) == 3
    for file in [file for package in ("bench", "baselines", "pbnr") for file in Path(package).rglob("*.py")]:
        file.write_text(file.read_text() + "# A comment.\nREWRITTEN = True\n")
    output = command(*run)
    assert done_again(output) == [] and "since changed" not in output.stdout

    (file := Path("baselines/popularity.py")).write_text(
        file.read_text().replace('"CTR"\n    version = ', '"CTR"\n    version = 100 + ')
    )
    records = json.loads(command("table", "--format", "json", "--table", "mind").stdout)
    assert {record["model"] for record in records if record["outdated"]} == {"ctr"}
    assert done_again(command(*run)) == ["ctr"]
    (file := Path("bench/planning/jobs.py")).write_text(file.read_text().replace("PROTOCOL = ", "PROTOCOL = 100 + "))
    assert len(done_again(command(*run))) == 3


@pytest.mark.parametrize(("model", "module"), [("own.py:Mine", "popularity"), ("nrms-mine", "nrms")])
def test_a_users_row_is_outdated_with_the_built_in_model_under_it(tiny_config, small, model, module):
    shutil.copytree(ROOT / "baselines", "baselines", ignore=shutil.ignore_patterns("__pycache__"))
    write("helper.py", "from baselines.popularity import ClickRate as Rate\nclass Helper(Rate): ...")
    write("own.py", "import helper\nclass Mine(helper.Helper): ...")
    shutil.copy(ROOT / "docs/examples/my_user.py", "my_user.py")
    with Path("bench.toml").open("a") as file:
        file.write('[nrms-mine]\nbase = "nrms"\nuser_encoder = "./my_user.py:Attentive"\n')
    command("run", "--models", model, "--data", small)
    for changed, is_outdated in (("chance", False), (module, True)):
        (file := Path(f"baselines/{changed}.py")).write_text(file.read_text().replace("version = ", "version = 100 + "))
        assert ("since changed" in command("table", "--format", "markdown").stdout) == is_outdated


def test_a_model_that_is_kept_among_the_built_in_ones_is_known_by_its_code(small):
    shutil.copytree(ROOT / "baselines", "baselines", ignore=shutil.ignore_patterns("__pycache__"))
    write_model("baselines/mine.py", "from baselines.sign import SIGN", "SIGN")
    for sign in (1, -1):
        write("baselines/sign.py", f"SIGN = {sign}")
        assert done_again(command("run", "--models", "baselines/mine.py:Mine", "--data", small))


def test_a_pretrained_models_commit_counts(tiny, small):
    cached, (old, new) = Path("hub/models--some--encoder"), ("a" * 40, "b" * 40)
    shutil.copytree(tiny["encoder"], cached / "snapshots" / old)
    shutil.copytree(tiny["backbone"], cached / "snapshots" / new)
    for commit in (old, new):  # the hub's cache notes that these have no sentence-transformers recipe
        write(cached / ".no_exist" / commit / "modules.json", "")
    offline = {"HF_HUB_CACHE": str(Path("hub").resolve()), "HF_HUB_OFFLINE": "1"}
    run = ("run", "--models", "semantic", "--data", small, "--set", "semantic.encoder=some/encoder")
    write(cached / "refs/main", old)
    command(*run, **offline)
    first, exported = all_scores(), command("export", "--model", "semantic").stdout

    write(cached / "refs/main", new)
    assert "pretrained model that has since changed" in command("table", **offline).stdout
    assert command("export", "--model", "semantic", "--data", small, **offline).stdout == exported
    assert done_again(command(*run, **offline)) and all_scores() != first


@pytest.mark.parametrize(("model", "setting"), [("pbnr-cached", "want=diverse"), ("ctr", "hours=1")])
def test_a_setting_that_acts_at_scoring_causes_no_refit(cli, tiny_config, small, model, setting):
    run = ("run", "--models", model, "--data", small)
    cli(*run)
    first = all_scores()
    cli(*run, "--set", f"{model}.{setting}")
    assert all_scores() != first and len(list(Path("results/small/fits").glob("*/"))) == 1
    cli(*run, "--set", f"{model}.{setting}", "--results", "alone")
    assert all_scores("alone") == all_scores("results/small")


@pytest.mark.parametrize(
    "body",
    [
        "def fit(self, *_):\n        self.sign = 1 if self.config.hours == 24 else -1",
        "scoring_only = ('hours',)\n    def __init__(self, config=None, seed=0):\n"
        "        super().__init__(config, seed)\n        self.sign = 1 if self.config.hours == 24 else -1",
    ],
)
def test_a_setting_that_reaches_the_weights_is_fitted_anew(auc, body):
    write_model("own/model.py", "from baselines.popularity import RecentPop", "self.sign", body, base="RecentPop")
    assert auc()[0] == round(1 - auc("--set", "Mine.hours=1")[0], 9)


def test_a_variant_takes_the_settings_of_all_that_it_is_built_on(cli, small):
    shutil.copy(ROOT / "docs/examples/my_model.py", ".")
    write("bench.toml", '[MyModel]\nhistory = 1\n[same]\nbase = "./my_model.py:MyModel"\n[again]\nbase = "same"\n')
    cli("run", "--models", "./my_model.py:MyModel,same,again", "--data", small)
    assert [jobs[0].config for jobs in bench.Results().jobs.values()] == [{"history": 1}] * 3
    assert len({bench.Results().value(model) for model in ("MyModel", "same", "again")}) == 1
