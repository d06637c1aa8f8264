import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

import bench
from bench.execution.observer import Observer
from tests.invented import ROOT, all_scores, write_model


def test_a_scheduler_with_a_dying_worker_gives_the_local_scores(tiny_config, small):
    distributed = pytest.importorskip("distributed")
    Path("own").mkdir()
    models = f"ctr,nrms,{shutil.copy(ROOT / 'tests/slow_model.py', 'own')}:Slow"
    bench.run(models, small, results="local")
    settings = {"Slow.trace": str(Path("remote-trace").resolve()), "Slow.die_once": True}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        bench.run(models, small, results="remote", scheduler=cluster.scheduler_address, settings=settings)
    assert all_scores("remote") == all_scores("local")
    trace = Path("remote-trace").read_text()
    assert Path("remote-trace.died").exists() and (trace.count("fit"), trace.count("score")) == (1, 8 + 1)


@pytest.mark.parametrize("leaves", ["while scoring", "before its result is fetched"])
def test_a_run_says_when_it_has_no_workers_and_outlives_those_that_leave(small, monkeypatch, leaves):
    distributed, dask = pytest.importorskip("distributed"), pytest.importorskip("dask")
    monkeypatch.setattr("bench.execution.cluster._SECONDS_BETWEEN_LOOKS", 0.05)
    monkeypatch.setattr("bench.execution.cluster.log", log := Mock())
    model, trace = f"{shutil.copy(ROOT / 'tests/slow_model.py', '.')}:Slow", Path("remote-trace").resolve()
    bench.run(model, small, results="local")

    def until(condition):
        deadline = time.monotonic() + 120
        while not (condition() or run.done()):
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def fetch_too_late(task, *timeout, fetch=distributed.Future.result):
        if len(workers) < 2:
            task.exception()
            workers[0].kill()
            workers[0].wait()
        return fetch(task, *timeout)

    def start_a_worker_when_asked(times):
        until(lambda: str(log.warning.call_args_list).count("no workers") == times)
        options = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        workers.append(subprocess.Popen([sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *options]))

    if leaves != "while scoring":
        monkeypatch.setattr(distributed.Future, "result", fetch_too_late)
    workers, loopback = [], {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        ThreadPoolExecutor(1) as beside,
        distributed.LocalCluster(n_workers=0, **loopback) as cluster,
    ):
        options = {"results": "remote", "scheduler": cluster.scheduler_address, "settings": {"Slow.trace": str(trace)}}
        run = beside.submit(bench.run, model, small, **options)
        try:
            start_a_worker_when_asked(1)
            if leaves == "while scoring":
                until(lambda: trace.exists() and trace.read_text().count("score") >= 3)
                workers[0].kill()  # as at the end of its wall time
            start_a_worker_when_asked(2)
            run.result(120)
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert all_scores("remote") == all_scores("local") and trace.read_text().count("fit") == 1
    assert len({line.split()[-1] for line in trace.read_text().splitlines()}) == 2


def test_a_worker_that_lacks_a_models_files_is_sent_them(small):
    pytest.importorskip("distributed")
    write_model("own/mine.py", sign="sign()", top="def sign():\n    from utils.sign import SIGN\n    return SIGN")
    Path("own/utils").mkdir()
    Path("own/utils/sign.py").write_text("SIGN = -1")
    bench.run("own/mine.py:Mine", small, results="local")

    class Remove(Observer):
        def progress(self, *_):
            Path("own").rename("away")

    bench.run("own/mine.py:Mine", small, results="remote", workers=1, observer=Remove())
    assert all_scores("remote") == all_scores("local")
    Path("away").rename("own")
    assert not bench.Results("remote").outdated


def test_local_workers_listen_on_loopback_only(small):
    pytest.importorskip("distributed")
    addresses = set()

    class Watch(Observer):
        def job_ended(self, job):
            for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    addresses.update(link.laddr.ip for link in process.net_connections() if link.status == "LISTEN")

    bench.run("ctr,mostpop", small, results="local")
    environment = dict(os.environ)
    bench.run("ctr,mostpop", small, results="workers", workers=2, observer=Watch())
    assert dict(os.environ) == environment
    assert addresses == {"127.0.0.1"} and all_scores("workers") == all_scores("local")


def test_two_torchrun_ranks_match_one_process(tiny_config, small):
    models = "lstur,tanr,npa,docvec,mostpop,pbnr-1-1-star"
    settings = {
        "all.dropout": 0,
        "lstur.user_masking": 0,
        "all.max_steps": 6,
        "all.batch_size": 9,
        "all.validation_sample": 8,
    }
    bench.run(models, small, settings=settings, results="one")
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    run = ["-m", "bench", "run", "--models", models, "--data", small, "--results", "two"]
    output = subprocess.run(
        [sys.executable, *launch, *run, *(f"--set={key}={value}" for key, value in settings.items())],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert output.returncode == 0 and output.stdout.count("MostPop") == 1, output.stderr
    one, two = all_scores("one"), all_scores("two")
    assert one.keys() == two.keys()
    for key, scores in one.items():
        np.testing.assert_allclose(two[key], scores, atol=1e-3 * np.ptp(scores), err_msg=str(key))
