"""What `--data` may name, and which reader opens it."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from bench.data import downloads, simulate
from bench.data.impressions import Impressions
from bench.data.readers import locate
from bench.data.readers.ebnerd import read_ebnerd
from bench.data.readers.lines import File
from bench.data.readers.mind_behaviors import read_behaviors
from bench.data.readers.mind_news import read_news
from bench.data.readers.plain import read_plain, table_in
from bench.data.splits import Dataset
from bench.errors import BenchError, unknown
from bench.files import cache_folder, key_of, stamp
from bench.sealing import checksum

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
    if not path.exists():
        error = unknown("dataset", str(data), [DEMO, *downloads.RELEASES])
        raise BenchError(f"There is no file or folder {path}. {error}")
    return path.resolve()


def family_of(period: File) -> str:
    return "ebnerd" if (period / "behaviors.parquet").is_file() else "mind"


def read_periods(folders: list[File]) -> tuple[list[Impressions], list[str]]:
    """MIND or EB-NeRD periods over one catalogue, and the readers' notes."""
    if family_of(folders[0]) == "ebnerd":
        return read_ebnerd(folders)
    for file in (folder / name for folder in folders for name in ("news.tsv", "behaviors.tsv")):
        if not file.is_file():
            raise BenchError(f"{file} is missing.")
    articles = read_news([folder / "news.tsv" for folder in folders])
    read = [read_behaviors(folder / "behaviors.tsv", articles) for folder in folders]
    return [impressions for impressions, _ in read], [note for _, notes in read for note in notes]


def is_synthetic(period: File) -> bool:
    return (period / simulate.MARKER).is_file()


@dataclass(frozen=True)
class Source:
    """A dataset that has been found but not yet read."""

    name: str
    argument: str
    """What finds it again from any folder."""
    log: Path | None
    periods: tuple[File, ...]

    @staticmethod
    def find(data: str | Path) -> "Source":
        path = path_of(data)
        named = data == DEMO or (data in downloads.RELEASES and not Path(data).exists())
        name, argument = (str(data), str(data)) if named else (path.name.removesuffix(".zip"), str(path))
        log = path if path.suffix in (".csv", ".parquet") else table_in(path, "impressions")
        if log == path:
            name = path.parent.name
        return Source(name, argument, log, () if log else locate.train_and_dev(path))

    def stamp(self) -> str:
        """Changes whenever a file that would be read does."""
        files: set[Path] = set()
        for period in self.periods:
            if isinstance(period, zipfile.Path):
                files.add(Path(str(period.root.filename)))
            else:
                files.update(period.iterdir(), period.parent.glob("articles.*"))
        if self.log:
            files.update([self.log], self.log.parent.glob("articles.*"))
        return key_of([(str(file), stamp(file)) for file in sorted(files) if file.is_file()])

    def read(self) -> Dataset:
        (train, dev), notes = read_plain(self.log) if self.log else read_periods(list(self.periods))
        family = family_of(self.periods[0]) if self.periods else "mind"
        return Dataset(self.name, train, dev, any(map(is_synthetic, self.periods)), tuple(notes), family)


def load(data: str | Path = DEMO) -> Dataset:
    """Read `demo`, a release such as `mind-small` or `ebnerd-demo`, or a path to MIND, EB-NeRD or a plain log."""
    return Source.find(data).read()
