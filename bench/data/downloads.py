"""Fetching MIND from Hugging Face and EB-NeRD from its publisher, once their licences are accepted."""

import http.client
import os
import shutil
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bench.data.readers.files import open_zip
from bench.errors import BenchError
from bench.files import cache_folder, write_text

ACCEPTING = "NEWSBENCH_ACCEPT_LICENCE"
"""With this variable set, the licence of whatever is fetched counts as accepted."""
_MIND_REPOSITORY = "yjw1029/MIND"
_EBNERD_ADDRESS = "https://ebnerd-dataset.s3.eu-west-1.amazonaws.com"
_TRIES = 4
_SECONDS_OF_SILENCE = 60


@dataclass(frozen=True)
class Licence:
    family: str
    text: str

    @property
    def _file(self) -> Path:
        return cache_folder(self.family) / "licence-accepted"

    @property
    def is_accepted(self) -> bool:
        return self._file.exists()

    def accept(self) -> None:
        write_text(self._file, self.text + "\n")

    def require(self) -> None:
        if os.environ.get(ACCEPTING) == "1":
            self.accept()
        if not self.is_accepted:
            raise BenchError(f"{self.text}\nIf you agree, repeat the command with --accept-licence.")


_MIND = Licence(
    "mind",
    "MIND is for research only and may not be passed on, under the Microsoft Research License Terms: "
    "https://msnews.github.io",
)
_EBNERD = Licence("ebnerd", "EB-NeRD is for research only, under Ekstra Bladet's licence terms: https://recsys.eb.dk")
RELEASES = {
    "mind-small": _MIND,
    "mind-large": _MIND,
    "ebnerd-demo": _EBNERD,
    "ebnerd-small": _EBNERD,
    "ebnerd-large": _EBNERD,
}
WITH_TEST_SET = ("mind-large", "ebnerd-large")


def fetch(release: str, test_set: bool = False) -> Path:
    """The folder with the release's training data, or with its leaderboard's test set."""
    if RELEASES[release] is _EBNERD:
        name = "ebnerd_testset" if test_set else release.replace("-", "_")
        return _once(cache_folder("ebnerd") / name, _EBNERD, _download_ebnerd)
    folder = cache_folder("mind", release)
    for period in ("test",) if test_set else ("train", "dev"):
        _once(folder / f"MIND{release.removeprefix('mind-')}_{period}.zip", _MIND, _download_mind)
    return folder


def _once(target: Path, licence: Licence, download: Callable[[Path, Path], None]) -> Path:
    if not target.exists():
        licence.require()
        staging = cache_folder(licence.family, "downloads")
        with FileLock(staging / f"{target.name}.lock"):
            if not target.exists():  # another process may have fetched it meanwhile
                download(target, staging)
    return target


@contextmanager
def _checking(arrived: Path, name: str) -> Iterator[zipfile.ZipFile]:
    try:
        with open_zip(arrived).root as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error) as error:
        arrived.unlink()
        raise BenchError(f"{name} arrived damaged ({error}). Try again.") from None
    except BenchError:
        arrived.unlink()
        raise


def _download_mind(target: Path, staging: Path) -> None:
    from huggingface_hub import hf_hub_download

    try:
        arrived = Path(hf_hub_download(_MIND_REPOSITORY, target.name, repo_type="dataset", local_dir=staging))
    except Exception as error:  # the hub client raises its own errors and those of its HTTP library
        raise BenchError(
            f"Could not download {target.name}: {str(error).strip().splitlines()[0] if str(error) else error!r}\n"
            f"The dataset is gated. Ask for access at https://huggingface.co/datasets/{_MIND_REPOSITORY}, run "
            "`hf auth login`, check your connection and try again. Or get the zips yourself and pass their "
            "folder as --data PATH."
        ) from None
    with _checking(arrived, target.name) as archive:
        if archive.testzip():
            raise zipfile.BadZipFile("a checksum is wrong")
    arrived.replace(target)


def _download_ebnerd(target: Path, staging: Path) -> None:
    """It is unpacked, since Parquet is read out of order, which a zip makes slow."""
    arrived, unpacked = staging / f"{target.name}.zip", staging / target.name
    address = f"{os.environ.get('NEWSBENCH_EBNERD_URL', _EBNERD_ADDRESS).rstrip('/')}/{arrived.name}"
    for tries_left in reversed(range(_TRIES)):
        try:
            _go_on_downloading(address, arrived)
            break
        except (OSError, http.client.HTTPException) as error:
            if not tries_left:
                raise BenchError(
                    f"Could not download {address}: {error}\nCheck your connection and the free space, and try "
                    "again. Or get the zip from https://recsys.eb.dk and pass its folder as --data PATH."
                ) from None
    shutil.rmtree(unpacked, ignore_errors=True)
    with _checking(arrived, arrived.name) as archive:
        archive.extractall(unpacked)
    unpacked.replace(target)
    arrived.unlink()


def _go_on_downloading(address: str, file: Path) -> None:
    # The last byte is asked for again, since a range that starts at the file's end would be refused.
    start = max(file.stat().st_size - 1, 0) if file.exists() else 0
    request = urllib.request.Request(address, headers={"Range": f"bytes={start}-"} if start else {})
    with urllib.request.urlopen(request, timeout=_SECONDS_OF_SILENCE) as response, file.open("ab") as stream:
        stream.truncate(start if response.status == http.client.PARTIAL_CONTENT else 0)
        shutil.copyfileobj(response, stream, 1 << 20)
        if response.length:
            raise ConnectionError("the connection broke off")
