"""What `--data` may name, and which reader opens it."""

from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from bench.content import package_key
from bench.data import downloads, simulate
from bench.data.readers.files import matching, on_disk
from bench.data.readers.reader import Reader
from bench.data.splits import Dataset
from bench.errors import BenchError, unknown
from bench.files import cache_folder, key_of, stamp
from bench.plugins import installed
from bench.sealing import checksum

_OUR_READERS = ("xmind", "ebnerd", "mind", "log")
"""From the most particular to the one that takes any table. Other packages' readers are asked before them."""
DEMO = "demo"


def _demo_folder() -> Path:
    code = [checksum(Path(simulate.__file__).with_name(name)) for name in ("simulate.py", "headlines.py")]
    folder = cache_folder("demo", key_of(code))
    with FileLock(folder / "lock"):
        if not (folder / "dev" / "behaviors.tsv").exists():
            simulate.simulate(folder, simulate.SHAPES[DEMO])
    return folder


def path_of(data: str | Path) -> Path:
    """Where the data lies, after generating or downloading it if it is one of the named sets."""
    if data == DEMO:
        return _demo_folder()
    path = Path(data).expanduser()
    if data in downloads.RELEASES and not path.exists():
        return downloads.fetch(str(data))
    if not path.exists() and not matching(path):
        error = unknown("dataset", str(data), [DEMO, *downloads.RELEASES])
        raise BenchError(f"There is no file or folder {path}. {error}")
    return path.resolve()


def reader_of(path: Path) -> Reader:
    points = installed("readers")
    for name in (*sorted(points.keys() - set(_OUR_READERS)), *_OUR_READERS):
        if reader := points[name].load().find(path):
            assert isinstance(reader, Reader)
            return reader
    raise BenchError(
        f"{path} holds no data that can be read. It needs train/ beside dev/ or valid/, as MIND and EB-NeRD have, "
        "or a log as CSV, JSON lines or Parquet."
    )


@dataclass(frozen=True)
class Source:
    """A dataset that has been found but not yet read."""

    name: str
    argument: str
    """What finds it again from any folder."""
    reader: Reader

    @staticmethod
    def find(data: str | Path) -> "Source":
        reader = reader_of(path := path_of(data))
        is_named = data == DEMO or (data in downloads.RELEASES and not Path(data).exists())
        return Source(str(data), str(data), reader) if is_named else Source(reader.name, str(path), reader)

    def stamp(self) -> str:
        """Changes whenever a file that would be read does, or another package's reader."""
        files, package = sorted(set(map(on_disk, self.reader.files()))), type(self.reader).__module__.partition(".")[0]
        return key_of([(str(file), stamp(file)) for file in files if file.is_file()], package_key(package))

    def read(self) -> Dataset:
        return replace(self.reader.read(), name=self.name)


def load(data: str | Path = DEMO) -> Dataset:
    """Read `demo`, a release such as `mind-small` or `ebnerd-demo`, or a path to MIND, EB-NeRD or a log."""
    return Source.find(data).read()
