import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bench
from bench import files
from tests.invented import EXAMPLE, ROOT, all_scores, broken, rewritten


def done_again(output):
    return [line.split()[0] for line in output.stderr.splitlines() if " AUC " in line]


def test_nothing_finished_runs_twice(cli, tiny_config, small):
    run = ("run", "--models", "mostpop,nrms", "--data", small)
    assert done_again(cli(*run)) == ["mostpop", "nrms"]
    assert done_again(cli(*run, "--set", "nrms.dropout=0.2")) == []
    assert done_again(cli(*run, "--seeds", 2)) == ["nrms"]
    assert [len(row["jobs"]) for row in bench.Results().rows.values()] == [1, 2]
    cli(*run, "--test-sample", 9)
    assert len(list(Path("results/small/fits").glob("*/"))) == 3
    assert not list(Path("results").rglob("unfinished"))
    job = bench.Results().jobs["nrms"][0]
    assert (job["config"]["max_steps"], job["seed"], job["costs"]["fit_examples"]) == (3, 0, 192)
    assert {"versions", "git_commit", "hardware"} <= job["environment"].keys()


def test_a_run_with_nothing_to_do_imports_neither_torch_nor_dask(cli, tiny_config, small):
    cli("run", "--models", "nrms", "--data", small)
    code = f"import bench, sys; bench.table(bench.run('nrms', {str(small)!r})); "
    code += "print({'torch', 'distributed'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_changed_settings_data_or_code_never_reuse_or_overwrite(cli, small):
    file = Path(shutil.copy(EXAMPLE.rpartition(":")[0], "mine.py"))
    data = shutil.copytree(small, "data")
    run = ("run", "--models", "./mine.py:MyModel", "--data", data)
    cli(*run)
    first = all_scores()
    assert done_again(cli(*run, "--set", "MyModel.history=1")) and all_scores() != first
    assert not done_again(cli(*run)) and all_scores() == first

    file.write_text(file.read_text() + "# The same scores.\n")
    cli("recommend", "--model", "MyModel")
    file.write_text(file.read_text().replace("return counts", "return -counts"))
    assert "and so have its scores" in cli("recommend", "--model", "MyModel", status=1).stderr
    assert "code that has since changed" in cli("table").stdout
    assert done_again(cli(*run)) and all_scores() != first
    assert "code that has since changed" not in cli("table").stdout

    cli("run", "--models", "mostpop", "--data", data)
    rewritten(small, data, dev=lambda rows: rows[1:])
    output = cli(*run)
    assert done_again(output) and "Not shown" in output.stderr
    assert list(bench.Results().rows) == ["MyModel"]


def test_a_changed_helper_module_counts_as_changed_code(small):
    Path("mine.py").write_text(Path(EXAMPLE.rpartition(":")[0]).read_text() + "\nimport helper\n")
    command = [sys.executable, "-m", "bench", "run", "--models", "mine.py:MyModel", "--data", small]
    for content in ("A = 1", "A = 22"):
        Path("helper.py").write_text(content)
        assert done_again(subprocess.run(command, capture_output=True, text=True))


def test_a_changed_file_that_a_setting_names_is_noticed(cli, small):
    for content in ("chef 1 2\n", "chef 2 1\n"):
        Path("glove.txt").write_text(content)
        assert done_again(
            cli(
                "run", "--models", "naml", "--data", small, "--set", "naml.words=glove.txt", "--set", "naml.max_steps=1"
            )
        )


@pytest.mark.parametrize("name", ["all.npy", "record.json"])
def test_a_damaged_file_is_named_and_only_its_job_redone(cli, small, name):
    run = ("run", "--models", "mostpop,recentpop", "--data", small)
    cli(*run)
    before, results = all_scores(), bench.Results()
    file = results.store.scores(results.job_key("mostpop")).path / name
    file.write_bytes(file.read_bytes()[:-9] + b"123456789")
    assert f"{file} is damaged" in cli("table", status=1).stderr
    output = cli(*run)
    assert str(file) in output.stderr and done_again(output) == ["mostpop"] and all_scores() == before


def test_damaged_labels_and_summaries_are_made_again(cli, small):
    run = ("run", "--models", "mostpop", "--data", small)
    table = cli(*run).stdout
    for file in [*Path("results").rglob("*.parquet"), *Path("results").glob("*/cache/*")]:
        file.write_bytes(file.read_bytes().replace(b"0.6", b"0.9") + b" ")
    output = cli(*run)
    assert ".parquet is damaged" in output.stderr and not done_again(output) and output.stdout == table


@pytest.mark.parametrize(
    ("model", "reason"),
    [("NotFinite", "NaN"), ("TooFew", "shape"), ("Raises", "broken_models.py, line"), ("Hungry", "Memory ran out")],
)
def test_a_failed_model_leaves_no_row_and_stops_no_other(cli, small, model, reason):
    output = cli("run", "--models", f"{broken(model)},mostpop", "--data", small, status=1)
    assert f"{model} failed" in output.stderr and reason in output.stderr
    assert list(bench.Results().rows) == ["mostpop"] and "MostPop" in output.stdout


def test_a_model_that_cannot_be_saved_still_gets_its_row(cli, small):
    assert "only scores are kept" in cli("run", "--models", broken("Unsavable"), "--data", small).stderr
    assert "could not be stored" in cli("export", "--model", "Unsavable", "--data", small, status=1).stderr


def test_a_full_disk_at_any_write_loses_nothing(small, monkeypatch):
    expected, flush = (bench.run("ctr", small, results="whole"), all_scores("whole"))[1], files.flush
    for full_at in range(1, 100):
        writes = iter(range(1, 1000))

        def failing(path, writes=writes, full_at=full_at):
            if next(writes) >= full_at:
                path.write_bytes(path.read_bytes()[:20])
                raise OSError(errno.ENOSPC, "No space left on device")
            flush(path)

        with monkeypatch.context() as patch:
            for module in ("bench.files", "bench.runs.sealed"):
                patch.setattr(f"{module}.flush", failing)
            try:
                bench.run("ctr", small, results=f"at{full_at}")
                break
            except (OSError, bench.BenchError):
                pass
        bench.run("ctr", small, results=f"at{full_at}")
        assert all_scores(f"at{full_at}") == expected
    assert 8 < full_at < 99


def test_clean(cli, small):
    for hours in (1, 2):
        cli("run", "--models", "ctr", "--data", small, "--set", f"ctr.hours={hours}")
    table = cli("table").stdout
    cli("clean")
    assert len(list(Path("results/small/scores").glob("*/"))) == 2
    with bench.Results().store.scores("running").lock():
        assert "A run is working" in cli("clean", "unused", status=1).stderr
    cli("clean", "unused", "cache", "weights")
    assert [len(list(Path("results/small", kind).glob("*/"))) for kind in ("scores", "fits")] == [1, 0]
    assert cli("table").stdout == table


def test_format_1_opens_whole(cli):
    folder = shutil.copytree(ROOT / "tests/fixtures/format-1", "stored")
    found = {
        (r["model"], r["slice"], r["metric"]): r["value"]
        for r in json.loads(cli("table", "--results", folder, "--format", "json").stdout)
    }
    expected = json.loads((ROOT / "tests/fixtures/format-1.json").read_text())
    for model, metrics in expected["values"].items():
        assert {key: found[model, *key.split("/")] for key in metrics} == pytest.approx(metrics)
    assert cli("export", "--results", folder, "--model", "ctr").stdout.splitlines()[:5] == expected["export"]
    cli("report", "--results", folder)
    assert "recentpop.hours" in Path(folder, "report.html").read_text(encoding="utf-8")


def test_a_newer_format_is_refused(cli, small):
    Path("newer").mkdir()
    Path("newer/manifest.json").write_text('{"format": 2}')
    for command in (["table"], ["clean"], ["run", "--models", "mostpop", "--data", small]):
        assert "Upgrade newsbench" in cli(*command, "--results", "newer", status=1).stderr
    assert [file.name for file in Path("newer").iterdir()] == ["manifest.json"]


def test_damaged_weights_are_fitted_again(cli, small):
    run = ("run", "--models", "ctr,mostpop", "--data", small)
    cli(*run)
    results = bench.Results()
    (file := results.store.fit(results.jobs["ctr"][0]["fit_key"]).path / "model/values.json").write_text("{}")
    output = cli(*run)
    assert str(file) in output.stderr and done_again(output) == ["ctr"] and "overall" in file.read_text()


def test_a_failed_run_or_a_sweep_on_another_sample_leaves_the_table_alone(cli, small):
    table = (cli("run", "--models", "mostpop", "--data", small), cli("table").stdout)[1]
    cli("run", "--models", broken("Raises"), "--data", small, "--test-sample", 5, status=1)
    cli("sweep", "ctr", "hours=1,2", "--data", small, "--test-sample", 6)
    assert cli("table").stdout == table
    assert bench.Results(board="ctr.hours").info["impressions"] == 6


def test_a_model_cannot_alter_the_data_that_the_next_one_gets(split):
    train = split.train
    for shared in (train.times, train.labels, train.candidates.values, train.history.values, train.articles.id_hashes):
        with pytest.raises(ValueError, match="read-only"):
            shared[0] = 0


def test_editing_a_model_while_it_runs_loses_nothing(cli, small):
    edit = "\n    def fit(self, *_):\n        open(__file__, 'a').write('# edited')\n"
    Path("mine.py").write_text(Path(EXAMPLE.rpartition(":")[0]).read_text() + edit)
    assert (
        "code that has since changed" in cli("run", "--models", "mine.py:MyModel", "--data", small, "--seeds", 2).stdout
    )
