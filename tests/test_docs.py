"""The docs' examples and commands run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import bench
from bench.commands.options import RunOptions
from bench.evaluation.lookup import every_metric, every_slice
from tests.invented import ROOT, all_scores
from tests.latex import compiled, needs_latex


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_examples_are_short_and_run(cli, tiny_config, capsys):
    model, network, ensemble, script = blocks("docs/extending.md", "python")
    for text, name in ((model, "my_model.py"), (network, "my_network.py"), (ensemble, "my_ensemble.py")):
        assert text == (ROOT / "docs/examples" / name).read_text() and text.count("\n") < 30
        Path(name).write_text(text)
    cli("run", "--models", "./my_model.py:MyModel,./my_network.py:MyNetwork")
    assert bench.Results().value("MyModel") > 0.6
    exec(script, {})
    assert re.search(r"^MyNetwork .* & ", capsys.readouterr().out, re.MULTILINE)


def test_the_parts_examples_are_short_and_learn(cli, tiny_config):
    for text, name in zip(blocks("docs/parts.md", "python"), ("my_user.py", "my_encoder.py"), strict=True):
        assert text == (ROOT / "docs/examples" / name).read_text() and text.count("\n") < 25
        Path(name).write_text(text)
    with Path("bench.toml").open("a") as file:
        file.write(blocks("docs/parts.md", "toml")[0])
        file.write('[aware]\nbase = "naml"\nuser_encoder = "my_user.py:Attentive"\n')
        file.write('[tuned]\nbase = "naml"\narticle_encoder = "my_encoder.py:MeanState"\n')
    results = bench.run("naml-minilm,aware,tuned", settings={"all.max_steps": 60, "all.learning_rate": 0.01})
    assert all(results.value(model) > 0.7 for model in ("aware", "tuned", "naml-minilm"))


def test_the_commented_settings_are_valid():
    text = (ROOT / "bench.toml").read_text()
    Path("bench.toml").write_text("\n".join(re.findall(r"^# (\[.*|\w+ = .*)", text, re.MULTILINE)))
    (row,) = RunOptions("other").planner().rows("pbnr-abstract")
    assert row.description.config["max_steps"] == 2000


def test_the_metrics_are_defined_in_the_docs_as_in_the_code():
    protocol = (ROOT / "docs/protocol.md").read_text(encoding="utf-8")
    for metric in every_metric([1]):
        assert f"| `{metric.name.replace('@1', '@k')}` | {metric.definition} |" in protocol
    assert all(f"`{part.name}`" in protocol for part in every_slice())
    assert blocks("docs/metrics.md", "python") == [(ROOT / "docs/examples/my_metrics.py").read_text()]


@needs_latex
def test_from_a_model_to_a_paper(cli, tiny_config):
    shutil.copy(ROOT / "docs/examples/my_model.py", ".")
    with Path("bench.toml").open("a") as file:
        file.write(blocks("docs/paper.md", "toml")[0])
    for line in "".join(blocks("docs/paper.md", "sh")).splitlines():
        command, _, target = line.partition(" > ")
        printed = cli(*shlex.split(command)[1:]).stdout
        if target:
            Path(target).write_text(printed, encoding="utf-8")
    log = compiled(blocks("docs/paper.md", "latex")[0], passes=2)
    assert "undefined" not in log and "multiply" not in log and "tradeoff.pdf" in log
    assert r"\underline" in Path("main.tex").read_text() and "Improvement" in Path("datasets.tex").read_text()
    assert "last-click" in Path("ablation.tex").read_text()
    assert all_scores("results/again") == all_scores("results/demo")


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "results/reference/README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page}: {target}"


@pytest.mark.parametrize("page", ["docs/commands.md", "docs/extending.md", "docs/parts.md", "docs/metrics.md"])
def test_a_pages_commands_work_in_order(cli, tiny_config, page):
    pytest.importorskip("optuna")
    shutil.copytree(ROOT / "docs/examples", ".", dirs_exist_ok=True)
    commands = [shlex.split(line.partition(" > ")[0]) for block in blocks(page, "sh") for line in block.splitlines()]
    assert {program for program, *_ in commands} == {"bench"}
    for _, *arguments in commands:
        cli(*arguments)
