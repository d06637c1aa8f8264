"""Oversized input is refused within a cap on memory and time."""

import subprocess
import sys
import zipfile

import pytest

from tests.invented import DEV, NEWS, TRAIN, tsv

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from bench.cli import main
main(sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")
@pytest.mark.parametrize(
    ("megabytes", "declared", "message"),
    [(300, None, "line 2: longer than"), (1, 1 << 40, "would unpack to more"), (0.9, None, "more than 100,000")],
)
def test_refused_quickly(megabytes, declared, message):
    with zipfile.ZipFile("data.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, rows in (("train/news", NEWS), ("dev/news", NEWS), ("train/behaviors", TRAIN)):
            archive.writestr(f"{name}.tsv", tsv(rows))
        with archive.open("dev/behaviors.tsv", "w") as file:
            file.write(tsv(DEV).rstrip().encode())
            file.writelines([b" N1-0" * 20_000] * int(megabytes * 10))
        archive.filelist[-1].file_size = declared or archive.filelist[-1].file_size
    command = [sys.executable, "-c", CAPPED, "data", "stats", "--data", "data.zip"]
    output = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert output.returncode == 1 and message in output.stderr, output.stderr
