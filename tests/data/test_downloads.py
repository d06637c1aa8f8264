"""Downloads, against a stand-in on loopback for the hub and for EB-NeRD's publisher."""

import hashlib
import io
import os
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.invented import DEV, NEWS, TRAIN, tsv
from tests.simulated_ebnerd import simulate


def archive(behaviors):
    with zipfile.ZipFile(output := io.BytesIO(), "w") as zipped:
        zipped.writestr("news.tsv", tsv(NEWS))
        zipped.writestr("behaviors.tsv", tsv(behaviors))
    return output.getvalue()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, self.headers["Range"]))
        content = self.server.files.get(self.path.removeprefix("/datasets/yjw1029/MIND/resolve/main").lstrip("/"))
        if content is None:
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.send_header("Content-Length", "0")
            self.end_headers()
            return b""
        start = int((self.headers["Range"] or "bytes=0-")[6:].partition("-")[0])
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        return content[start:]

    def do_GET(self):
        time.sleep(self.server.delay)
        body = self.do_HEAD()
        self.wfile.write(body[: self.server.cuts.pop()] if self.server.cuts and body else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files = {"MINDsmall_train.zip": archive(TRAIN), "MINDsmall_dev.zip": archive(DEV)}
    server.requests, server.cuts, server.delay = [], [], 0
    # The user's own settings for the hub, such as a token or offline mode, are not for the stand-in.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | {
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "NEWSBENCH_EBNERD_URL": f"http://127.0.0.1:{server.server_port}",
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1",
        "NEWSBENCH_CACHE": str(tmp_path / "cache"),
    }

    def run(*arguments, **variables):
        command = [sys.executable, "-m", "bench", *arguments]
        return subprocess.run(
            command, env=environment | variables, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=90
        )

    server.run, server.stats = run, partial(run, "data", "stats", "--data", "mind-small")
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_downloads_once_and_only_after_the_licence_is_accepted(hub):
    assert "--accept-licence" in hub.stats().stderr
    assert not hub.requests
    assert "mind-small" in hub.stats("--accept-licence").stdout
    hub.requests.clear()
    assert hub.stats().returncode == 0
    assert not hub.requests


@pytest.mark.parametrize("variable", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_a_timeout_of_years_means_to_wait(hub, variable):
    output = hub.stats("--accept-licence", **{variable: "1500000000"})
    assert output.returncode == 0, output.stderr


def test_a_gated_source_gives_the_steps(hub):
    hub.files.clear()
    message = hub.stats("--accept-licence").stderr
    assert "hf auth login" in message and "--data PATH" in message and "Traceback" not in message


def test_a_damaged_archive_is_not_kept(hub, tmp_path):
    hub.files["MINDsmall_train.zip"] = archive(TRAIN).replace(b"Plain", b"Plane")
    assert "arrived damaged" in hub.stats("--accept-licence").stderr
    assert not list(tmp_path.rglob("*.zip"))


def test_a_broken_connection_resumes(hub):
    with zipfile.ZipFile(output := io.BytesIO(archive(TRAIN)), "a") as zipped:
        zipped.writestr("padding", bytes(12 << 20))
    hub.files["MINDsmall_train.zip"], hub.cuts = output.getvalue(), [11 << 20]
    assert hub.stats("--accept-licence").returncode == 0
    assert any(wanted for *_, wanted in hub.requests)


def test_two_first_downloads_at_once_both_go_on(hub):
    hub.delay = 0.5
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(hub.stats, ["--accept-licence"] * 2))
    assert [output.returncode for output in outputs] == [0, 0], [output.stderr for output in outputs]
    assert sum(command == "GET" and path.endswith(".zip") for command, path, _ in hub.requests) == 2


def zipped(name, periods, wrapped=False):
    simulate(Path("published", name), periods, 10)
    root = ("published", name) if wrapped else (f"published/{name}", ".")
    return Path(shutil.make_archive(name, "zip", *root)).read_bytes()


def test_ebnerd_from_download_to_submission(hub):
    hub.files["ebnerd_large.zip"] = zipped("ebnerd_large", {"train": 60, "validation": 20})
    hub.files["ebnerd_testset.zip"] = zipped("ebnerd_testset", {"test": 15}, wrapped=True)
    run = ("run", "--models", "random", "--data", "ebnerd-large")
    hub.stats("--accept-licence")
    hub.requests.clear()
    assert "Ekstra Bladet" in hub.run(*run).stderr and not hub.requests  # MIND's licence is not this one
    hub.cuts = [300, 500]
    assert "ebnerd-large, default split, 20 test" in hub.run(*run, "--accept-licence").stdout
    assert [wanted for *_, wanted in hub.requests] == [None, "bytes=499-", "bytes=798-"]
    assert hub.run("export", "--model", "random", "--format", "mind", "--data", "ebnerd-large").returncode == 0
    assert zipfile.Path("prediction.zip", "predictions.txt").read_text().count("\n") == 15


def test_a_bad_ebnerd_download_says_so_and_leaves_nothing(hub, tmp_path):
    stats = ("data", "stats", "--data", "ebnerd-demo", "--accept-licence")
    assert "--data PATH" in hub.run(*stats).stderr
    whole = zipped("ebnerd_demo", {"train": 60, "validation": 20})
    for content in (b"<html>Sorry</html>", whole[:900] + bytes(50) + whole[950:]):
        hub.files["ebnerd_demo.zip"] = content
        output = hub.run(*stats)
        assert output.returncode == 1 and "Traceback" not in output.stderr
    hub.files["ebnerd_demo.zip"] = whole
    assert hub.run(*stats).returncode == 0 and not list((tmp_path / "cache").rglob("*.zip"))
