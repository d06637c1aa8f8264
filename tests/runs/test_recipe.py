import shutil
from contextlib import chdir
from pathlib import Path

import bench
from tests.invented import all_scores, rewritten, write_model

SETTINGS = """
[Mine]
sign = -1
[other]
base = "models/mine.py:Mine"
sign = 1
limit = 3
[mix]
base = "blend"
of = ["Mine", "ctr"]
"""
CONFIG = (
    "class Config(bench.Settings):\n        sign: int = 1\n        limit: int | None = 5\n        api_key: str = ''"
)


def test_a_recipe_makes_the_rows_of_several_runs_elsewhere(cli, small):
    shutil.copytree(small, "data")
    write_model(
        "models/mine.py",
        top="from helper import ONE",
        sign="ONE * self.config.sign * (self.config.limit or 9)",
        body=CONFIG,
    )
    Path("models/helper.py").write_text("ONE = 1\n")
    Path("bench.toml").write_text(SETTINGS)
    run = ("run", "--data", "data", "--test-sample", 25, "--models")
    cli(
        *run,
        "ctr,models/mine.py:Mine",
        "--set",
        "ctr.hours=2",
        "--set",
        "Mine.limit=null",
        "--set",
        "Mine.api_key=hush",
    )
    cli(*run, "random", "--seeds", 3)
    cli(*run, "other,mix")
    cli("export", "--model", "ctr", "--output", "scores.tsv")
    cli("import", "scores.tsv", "--name", "theirs")
    output = cli("recipe", "--output", "elsewhere/recipe.toml")
    assert "theirs is left out" in output.stderr and "models/helper.py, models/mine.py" in output.stderr
    text = Path("elsewhere/recipe.toml").read_text()
    assert "hush" not in text and str(Path.cwd()) not in text

    expected = scores_of_models()
    for folder in ("models", "data"):
        shutil.copytree(folder, f"elsewhere/{folder}")
    with chdir("elsewhere"):
        Path("bench.toml").write_text("[ctr]\nprior_shows = 1\n")
        assert "numbers will differ" not in cli("run", "--config", "recipe.toml").stderr
        assert scores_of_models() == expected
        changed = rewritten(Path("data"), "changed", dev=lambda rows: rows[1:])
        assert "numbers will differ" in cli("run", "--config", "recipe.toml", "--data", changed).stderr


def scores_of_models():
    results = bench.Results()
    return {
        (name, seed): results.scores(name, seed=seed).tolist()
        for name, row in results.rows.items()
        for seed in range(len(row.jobs))
        if not row.imported
    }


def test_a_recipe_keeps_parts_apart_from_their_base(cli, tiny_config, small):
    with Path("bench.toml").open("a") as file:
        file.write('[plain]\nbase = "nrms"\narticle_encoder = "convolution"\nuser_encoder = "mean"\n')
    cli("run", "--models", "nrms,plain", "--data", small, "--results", "first")
    cli("recipe", "--output", "recipe.toml")
    cli("run", "--config", "recipe.toml", "--results", "second")
    assert all_scores("first") == all_scores("second")
    assert "Name the models" in cli("run", status=1).stderr
