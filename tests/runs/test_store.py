import errno
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bench
from bench import files
from bench.isolation.processes import hosting
from tests.invented import EXAMPLE, all_scores, broken, done_again, rewritten


def test_nothing_finished_runs_twice(cli, tiny_config, small):
    run = ("run", "--models", "mostpop,nrms", "--data", small)
    assert done_again(cli(*run)) == ["mostpop", "nrms"]
    assert done_again(cli(*run, "--set", "nrms.dropout=0.2")) == []
    assert done_again(cli(*run, "--seeds", 2)) == ["nrms"]
    assert [len(row.jobs) for row in bench.Results().rows.values()] == [1, 2]
    cli(*run, "--test-sample", 9)
    assert len(list(Path("results/small/fits").glob("*/"))) == 3
    assert not list(Path("results").rglob("unfinished"))
    job = bench.Results().jobs["nrms"][0]
    assert (job.config["max_steps"], job.seed, job.costs["fit_examples"]) == (3, 0, 192)
    assert job.environment.versions["torch"] and job.environment.hardware.cores and job.origin.source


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

    file.write_text(file.read_text() + "SAME_SCORES = True\n")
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
    for file in [*Path("results").rglob("*.parquet"), *Path("results").glob("**/*.safetensors")]:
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
    # The job runs in this process, where its writes can be made to fail.
    monkeypatch.setattr("bench.planning.registry.hosting", lambda **_: hosting(in_caller=True))
    expected, flush = (bench.run("mostpop,ctr", small, results="whole"), all_scores("whole"))[1], files.flush
    for full_at in range(1, 100):
        bench.run("mostpop", small, results=(folder := f"at{full_at}"))
        writes = iter(range(1, 1000))

        def failing(path, writes=writes, full_at=full_at):
            if next(writes) >= full_at:
                path.write_bytes(path.read_bytes()[:20])
                raise OSError(errno.ENOSPC, "No space left on device")
            flush(path)

        with monkeypatch.context() as patch:
            for module in ("bench.files", "bench.store.sealed"):
                patch.setattr(f"{module}.flush", failing)
            try:
                bench.run("mostpop,ctr", small, results=folder)
                break
            except (OSError, bench.BenchError):
                assert all_scores(folder)["mostpop", "all", 0] == expected["mostpop", "all", 0]
        bench.run("ctr", small, results=folder)
        assert all_scores(folder) == expected
    assert 8 < full_at < 99


def test_clean(cli, small):
    for hours in (1, 2):
        cli("run", "--models", "ctr", "--data", small, "--set", f"ctr.hours={hours}")
    table = cli("table").stdout
    cli("clean")
    assert len(list(Path("results/small/scores").glob("*/"))) == 2
    with bench.Results().store.working():
        assert "A run is working" in cli("clean", "unused", status=1).stderr
    cli("clean", "unused", "cache", "weights")
    assert [len(list(Path("results/small", kind).glob("*/"))) for kind in ("scores", "fits")] == [1, 0]
    assert cli("table").stdout == table


def test_damaged_weights_are_fitted_again(cli, small):
    run = ("run", "--models", "ctr,mostpop", "--data", small)
    cli(*run)
    results = bench.Results()
    (file := results.store.fit(results.jobs["ctr"][0].fit_key).path / "model/values.json").write_text("{}")
    output = cli(*run)
    assert str(file) in output.stderr and done_again(output) == ["ctr"] and "overall" in file.read_text()


def test_a_failed_run_or_a_sweep_on_another_sample_leaves_the_table_alone(cli, small):
    table = (cli("run", "--models", "mostpop", "--data", small), cli("table").stdout)[1]
    cli("run", "--models", broken("Raises"), "--data", small, "--test-sample", 5, status=1)
    cli("sweep", "ctr", "hours=1,2", "--data", small, "--test-sample", 6)
    assert cli("table").stdout == table
    assert bench.Results(board="ctr.hours").split.impressions == 6
