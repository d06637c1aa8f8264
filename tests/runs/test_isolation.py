"""No model can harm another, the run or its caller."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import bench
from tests.invented import NETWORK, all_scores, command, read_rows, write_model


@pytest.mark.parametrize("options", [{}, {"workers": 1}], ids=["local", "dask"])
def test_helpers_with_one_name_stay_apart(cli, small, options):
    if options:
        pytest.importorskip("distributed")
    Path("utils.py").write_text("SIGN = 0")
    for name, sign in (("A", 1), ("B", -1)):
        write_model(f"{name}/model.py", "from utils import SIGN", "SIGN", name=name)
        Path(name, "utils.py").write_text(f"SIGN = {sign}")
    results = bench.run("A/model.py:A,B/model.py:B", small, **options)
    assert results.value("A") == pytest.approx(1 - results.value("B")) != 0.5
    assert bench.recommend("A")[0].score > 0 > bench.recommend("B")[-1].score
    for name in "AB":
        bench.export(results, name, output=f"{name}.tsv", data=small)
    assert [float(row[2]) for row in read_rows("A.tsv")] == [-float(row[2]) for row in read_rows("B.tsv")]


ENDINGS = {
    "exit()": "called exit()",
    "sys.exit(0)": "called exit(0)",
    "os._exit(0)": "ended the process, with status 0",
    "__import__('ctypes').string_at(0)": "crashed with SIGSEGV",
    "os.abort()": "crashed with SIGABRT",
    "os.kill(os.getpid(), 9)": "was killed",
    "os._exit(3) if os.fork() else __import__('time').sleep(60)": "with status 3",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_model_that_ends_its_process_fails_alone(cli, small, ending):
    write_model("mine.py", body=f"def fit(self, *_):\n        {ending}")
    output = cli("run", "--models", "mostpop,mine.py:Mine,ctr", "--data", small, status=1)
    assert "Mine failed" in output.stderr and ENDINGS[ending] in output.stderr
    assert list(bench.Results().rows) == ["mostpop", "ctr"]


@pytest.mark.parametrize(
    "place",
    [
        {"top": "exit()"},
        {"top": "os.abort()"},
        {"sign": "exit()"},
        {"body": "def load(self, folder):\n        exit()"},
    ],
)
def test_it_fails_alone_wherever_it_does_so(cli, small, place):
    write_model("mine.py", **place)
    assert "Mine failed" in cli("run", "--models", "mine.py:Mine,ctr", "--data", small, status=1).stderr
    assert list(bench.Results().rows) == ["ctr"]
    cli("audit", "mine.py:Mine", status=1)


MEDDLING = "os.environ['MEDDLED'] = '1'; sys.path.append('meddled'); os.chdir('..')"


def test_process_wide_settings_reach_neither_the_next_model_nor_the_caller(small):
    write_model("first.py", f"import numpy\nnumpy.meddled = True\n{MEDDLING}", name="First")
    clean = "'MEDDLED' not in os.environ and 'meddled' not in sys.path and not hasattr(numpy, 'meddled')"
    write_model("second.py", f"import numpy\nassert {clean} and Path('first.py').exists()", name="Second")
    before = dict(os.environ), list(sys.path), Path.cwd()
    assert list(bench.run("first.py:First,second.py:Second", small).rows) == ["First", "Second"]
    assert (dict(os.environ), sys.path, Path.cwd()) == before


def test_the_caller_is_spared_torch_and_its_settings(tiny_config, small):
    code = f"import bench, os, sys; before = dict(os.environ); bench.run('naml', {str(small)!r}); "
    code += "bench.recommend('naml'); print('torch' in sys.modules, dict(os.environ) == before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False True\n"


def test_a_notebooks_class_runs_where_it_was_made_and_leaves_no_trace(small):
    namespace = {"bench": bench, "os": os, "sys": sys, "seen": [], "unpicklable": Path("open.txt").open("w")}  # noqa: SIM115
    cells = (
        "class Live(bench.Recommender):\n    def score(self, requests):\n"
        f"        seen.append(unpicklable.name); {MEDDLING}\n        return requests.candidates.values\n"
        "class Quits(Live):\n    def fit(self, *_):\n        sys.exit()\n"
    )
    exec(cells, namespace)
    before = dict(os.environ), list(sys.path), Path.cwd()
    with (
        namespace["unpicklable"],
        pytest.raises(bench.ModelsFailed, match="Quits failed: Its code called exit") as failed,
    ):
        bench.run([namespace["Quits"], namespace["Live"], "ctr"], small)
    assert list(failed.value.results.rows) == ["ctr", "Live"] and namespace["seen"]
    assert (dict(os.environ), sys.path, Path.cwd()) == before


WRITES_TO_EVERYTHING = """
def arrays_of(part):
    lists = [part.history, part.candidates, part.profile]
    found = [part.times, part.articles.category_codes, part.articles.id_hashes, getattr(part, "labels", part.times)]
    return found + [array for rows in lists for array in (rows.values, rows.offsets, rows.starts, rows.lengths)]

def refuses_all(*parts):
    assert not any(array.flags.writeable for part in parts for array in arrays_of(part))
    return 1
"""


def test_nothing_that_a_model_is_handed_can_be_written_to(cli, small):
    body = "inputs = {'history', 'profile'}\n    def fit(self, *given):\n        refuses_all(*given[:2])"
    write_model("mine.py", WRITES_TO_EVERYTHING, "refuses_all(requests)", body)
    cli("run", "--models", "mine.py:Mine", "--data", small, "--test-sample", 9)
    cli("recommend", "--model", "Mine")
    write_model("mine.py", body="def fit(self, train, *_):\n        train.history.offsets[1] = 0")
    assert "read-only" in cli("run", "--models", "mine.py:Mine", "--data", small, status=1).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks")
def test_a_model_can_hand_its_own_functions_to_processes_or_choose_how_they_start(small):
    pool = "import multiprocessing\ndef one(_):\n    return 1\ndef sign():\n"
    pool += "    with multiprocessing.Pool(1) as pool:\n        return pool.map_async(one, [0]).get(20)[0]"
    write_model("pool.py", pool, "sign()", name="Pooled")
    write_model("spawn.py", "import multiprocessing\nmultiprocessing.set_start_method('spawn')", name="Spawning")
    command("run", "--models", "pool.py:Pooled,spawn.py:Spawning", "--data", small)
    assert bench.Results().value("Pooled") == bench.Results().value("Spawning")


def test_a_job_that_loads_a_sentence_encoder_ends_without_a_warning(tiny_config, small):
    output = command("run", "--models", "semantic", "--data", small, NEWSBENCH_CACHE=str(Path("empty").resolve()))
    assert "Warning" not in output.stderr


def test_a_users_network_after_a_baseline_ends_without_a_report_of_leaks(tiny_config, small):
    output = command("run", "--models", f"nrms,{NETWORK}", "--data", small)
    assert "MyNetwork" in output.stdout and "leaked" not in output.stderr


def test_unseeded_models_do_not_agree_by_accident(small):
    write_model("mine.py", "import numpy, torch", "numpy.random.rand()")
    write_model("other.py", "import torch", "torch.rand(1).item()", name="Other")
    bench.run("mine.py:Mine,other.py:Other", small, seeds=3)
    assert len({tuple(scores) for (_, view, _), scores in all_scores().items() if view == "all"}) == 6


@pytest.mark.skipif(sys.platform != "linux", reason="finds the library through /proc")
def test_a_compiled_library_outside_site_packages_is_not_the_models_code(small):
    library = next(word for word in Path("/proc/self/maps").read_text().split() if "/libm." in word)
    write_model("mine.py", f"import ctypes\nctypes.CDLL({library!r})")
    assert list(bench.run("mine.py:Mine", small).jobs["Mine"][0].origin.code) == ["mine.py"]


def test_a_job_does_not_outlive_a_run_that_is_killed(small):
    write_model(
        "mine.py", body="def fit(self, *_):\n        Path('pid').write_text(str(os.getpid()))\n        while 1: pass"
    )
    run = subprocess.Popen([sys.executable, "-m", "bench", "run", "--models", "mine.py:Mine", "--data", small])
    while run.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
        time.sleep(0.02)
    job = psutil.Process(int(Path("pid").read_text()))
    run.kill()
    run.wait()
    job.wait(20)
    assert job.pid != run.pid


@pytest.mark.parametrize(
    "cause",
    ["import bench.isolation.launcher\nbench.isolation.launcher.FORKS = False", "driver = open('nvidia-uvm', 'w')"],
)
def test_jobs_also_run_where_a_fork_would_not_do(small, cause):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text(cause)
    write_model("mine.py", body="def fit(self, *_):\n        print('parent', os.getppid())")
    command = [sys.executable, "-m", "bench", "run", "--models", "mine.py:Mine,ctr", "--data", small]
    run = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": "site"}, stdout=subprocess.PIPE, text=True)
    assert f"parent {run.pid}" in run.communicate()[0] and list(bench.Results().rows) == ["ctr", "Mine"]
