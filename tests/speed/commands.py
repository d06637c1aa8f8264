"""Whole commands and their Python calls on simulated data: `python -m tests.speed.commands [SIZE...]`."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
from pyarrow.csv import write_csv

from bench import Results, load
from bench.evaluation.names import VIEWS
from bench.store.records import RowRecord
from tests.simulated_clicks import START, clicks
from tests.simulated_ebnerd import simulate

SIZES = {"demo": "demo", "small": "mind-small", "tenth": "mind-large --scale 0.1", "large": "mind-large"}
COMMANDS = {
    "--help": None,
    "run --models mostpop,recentpop --data data": None,
    "run --models mostpop,recentpop --data data ": "bench.run('mostpop,recentpop', 'data')",
    "table": "bench.table(bench.Results())",
    "table --format json": None,
    "data stats --data data": "bench.load('data').split()",
    "compare mostpop recentpop": "bench.compare(bench.Results(), 'mostpop', 'recentpop')",
    "report": "bench.write_report(bench.Results())",
    "export --model mostpop --output scores.tsv": None,
    "export --model mostpop --format mind": "bench.export(bench.Results(), 'mostpop', 'mind')",
    "check --update": None,
    "check": "bench.check(bench.Results())",
    "recommend --model mostpop": "bench.recommend('mostpop')",
    "import prediction.zip --name ranks": None,
    "import scores.tsv --name scores": None,
    "sweep recentpop hours=6,24 --data data": None,
    "tune --models recentpop --trials 4 --data data": None,
    "clean": None,
}


def timed(arguments, folder):
    """Seconds and peak gigabytes of one Python process, with those that it starts."""
    start = time.perf_counter()
    with Path(folder, "log").open("w") as log:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=log, stderr=log)
    peak = 0
    while True:
        with suppress(psutil.NoSuchProcess):
            family = [head := psutil.Process(process.pid), *head.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(subprocess.TimeoutExpired):
            if process.wait(0.1):
                sys.exit(Path(folder, "log").read_text())
            return time.perf_counter() - start, peak / 2**30


def bench(command, folder):
    return timed(["-m", "bench", *shlex.split(command)], folder)


def commands(size):
    with tempfile.TemporaryDirectory() as folder:
        bench(f"data simulate data --shape {SIZES[size]}", folder)
        whole = size in ("demo", "small")
        for command, call in list(COMMANDS.items())[: None if whole else 4]:
            seconds, memory = bench(command, folder)
            python = f"  Python {timed(['-c', f'import bench; {call}'], folder)[0]:6.2f} s" if call and whole else ""
            name = command + "(again)" * command.endswith(" ")
            print(f"{size:6} bench {name:52} {seconds:7.2f} s {memory:5.2f} GB{python}", flush=True)
        if size == "large":  # as many impressions as MINDlarge's test set
            seconds, memory = bench("export --model mostpop --format mind --data data/train", folder)
            print(f"{size:6} bench {'export --data (2.2M impressions)':52} {seconds:7.2f} s {memory:5.2f} GB")


def prepare_study(folder):
    """Thirty rows of random scores at MINDsmall's size, with the titles encoded."""
    bench("data simulate data --shape mind-small", folder)
    bench("run --models random --data data --results stored", folder)
    results = Results(Path(folder, "stored"))
    for number in range(29):
        scores = np.random.default_rng(number).random((2, len(results.truth.labels.values)), np.float32)
        results.store.write_scores(f"row{number}", dict(zip(VIEWS, scores, strict=True)), results.jobs["random"][0])
        row = RowRecord(label=f"row{number}", jobs=[f"row{number}"])
        results.store.set_row(results.split.fingerprint, "leaderboard", row.label, row)
    bench("data attach", folder)


def study(folder):
    columns = "ndcg@3 recall@20 ild@10 serendipity@10 novelty@10 calibration@10 coverage@10 fresh-articles/freshness@10"
    commands = [f"table --columns {column}" for column in columns.split()]
    common = "--data data --results stored --models"
    commands += [f"run {common} {name} --set {name}.of=row0" for name in ("mmr", "calibrated", "dpp")]
    for command in commands:
        shown("30 rows", command, folder)


def whole_study():
    with tempfile.TemporaryDirectory() as folder:
        prepare_study(folder)
        study(folder)


def ebnerd(scale=1.0):
    """EB-NeRD's large set and its test set. Counts need labels, so that export is forced."""
    with tempfile.TemporaryDirectory() as folder:
        shape = {"readers": int(1e6 * scale), "articles": 125_000, "history": 125}
        simulate(Path(folder, "data"), {"train": int(12.1e6 * scale), "validation": int(12.5e6 * scale)}, **shape)
        simulate(Path(folder, "testset"), {"test": int(13.5e6 * scale)}, **shape)
        export = "export --model recentpop --format ebnerd --data testset --force"
        for command in ("run --models recentpop --data data", "table", "table --format json", export):
            shown("EB-NeRD large", command, folder)


def shown(where, command, folder):
    seconds, memory = bench(command, folder)
    print(f"{where:16} bench {command:70} {seconds:7.2f} s {memory:5.2f} GB", flush=True)


def logs():
    """Three million clicks, and a million impressions of ten articles among 2,000 readers."""
    with tempfile.TemporaryDirectory() as folder:
        write_csv(clicks(3_000_000, 320_000, hours=16 * 24, articles_per_hour=120), Path(folder, "clicks.csv"))
        shown("3M clicks", "run --models recentpop,covisit --data clicks.csv", folder)
    with tempfile.TemporaryDirectory() as folder:
        rng, lists = np.random.default_rng(0), np.arange(10**7) // 10
        log = {
            "impression_id": lists,
            "user_id": rng.integers(0, 2000, 10**6)[lists],
            "time": START + lists,
            "article_id": lists // 200 + np.arange(10**7) % 10 * 7 + rng.integers(0, 7, 10**7),
            "clicked": (np.arange(10**7) % 10 == rng.integers(0, 10, 10**6)[lists]).astype(np.int8),
        }
        write_csv(pa.table(log), Path(folder, "impressions.csv"))
        shown("1M impressions", "run --models recentpop --data impressions.csv", folder)


def lists():
    with tempfile.TemporaryDirectory() as folder:
        bench("data simulate data --shape mind-large --scale 0.18", folder)
        bench(
            "run --models nrms --data data --test-sample 9 --set nrms.max_steps=1 --set nrms.validation_sample=9",
            folder,
        )
        Path(folder, "users.txt").write_text(
            "\n".join(load(Path(folder, "data")).train.users.unique()[:100_000].to_pylist())
        )
        shown(
            f"{len(Path(folder, 'users.txt').read_text().split()):,} readers",
            "recommend --model nrms --users users.txt --output lists.csv",
            folder,
        )


def workers():
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        grid = "run --models naml,tanr --seeds 3 --set all.epochs=26 --set all.patience=26"
        bench(grid.replace("--seeds 3", "--set all.max_steps=1"), folder)  # fills the caches
        seconds = [bench(f"{grid} --results on{len(flag)} {flag}", folder)[0] for flag in ("", "--workers 2")]
        print(f"6 jobs: {seconds[0]:.1f} s alone, {seconds[1]:.1f} s on two workers, {seconds[0] / seconds[1]:.2f}x")


if __name__ == "__main__":
    others = {"study": whole_study, "ebnerd": ebnerd, "logs": logs, "lists": lists, "workers": workers}
    for chosen in sys.argv[1:] or [*SIZES, *others]:
        others[chosen]() if chosen in others else commands(chosen)
