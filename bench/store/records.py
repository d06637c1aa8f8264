"""What a results folder says about its splits, rows, fitted models and scores."""

from typing import Any, ClassVar

from pydantic import Field

from bench.data.stats import Statistics
from bench.files import key_of
from bench.sealing import Record

FORMAT = 2
LEADERBOARD = "leaderboard"


class Stored(Record):
    """A record with a file of its own, which later formats must be able to migrate."""

    kind: ClassVar[str]
    format: int = FORMAT


class FolderRecord(Stored):
    files: dict[str, str] = {}
    """The checksum of each file in the folder."""


class TruthRecord(FolderRecord):
    kind = "truth"
    file_order: str


class Origin(Record):
    """What decided a job's numbers, besides its data, settings and seed."""

    protocol: int | None = None
    """None for imported predictions."""
    version: int | None = None
    """The model's declared version. For a user's model, that of the built-in class that it extends."""
    parts: dict[str, int | str] = {}
    """The version of each installed part. Format 1 noted none: all were at 1."""
    code: dict[str, str] = {}
    """A user's modules by their path from the model's folder, each with a name for its syntax tree."""
    files: dict[str, str] = {}
    """The checksums of the files that settings name."""
    revisions: dict[str, str] = {}
    """The commit of each pretrained model."""
    source: str | None = None
    """A hash of the installed source. It is provenance, and no part of any key."""
    format1_source: str | None = None
    """Format 1's hash of the code, where a job has nothing else to be known by."""


class FitReport(Record, extra="allow"):
    """How fitting went. A model may report more."""

    saved: bool = False
    fit_seconds: float = 0
    peak_memory_mb: float = 0
    train_seconds: float = 0
    fit_examples: float = 0
    parameters: float = 0
    steps: int = 0
    chosen_step: int | None = None
    """Where validation was best."""
    steps_per_pass: int | None = None
    cut_short: bool = False
    curve: list[dict[str, float]] = []


class FitRecord(FolderRecord):
    kind = "fit"
    weights: str
    """Names this very set of weights: fitting again may give others."""
    report: FitReport


class Hardware(Record):
    processor: str
    cores: int | None
    memory_gb: int
    system: str


class Environment(Record):
    versions: dict[str, str]
    git_commit: str | None
    working_folder_commit: str | None
    hardware: Hardware


class SourceRecord(Record, frozen=True):
    """One seed's scores of a row that a job depends on."""

    name: str
    """As the model knows the row."""
    row: str
    model: str | None
    scores: str
    content: str
    validation: str | None = None
    validation_content: str | None = None

    @property
    def keys(self) -> list[str]:
        return [key for key in (self.scores, self.validation) if key]


class JobRecord(FolderRecord):
    """One seed's scores."""

    kind = "job"
    model: str
    split: str
    environment: Environment
    seed: int = 0
    config: dict[str, Any] = {}
    origin: Origin = Field(default_factory=Origin)
    fit_key: str | None = None
    weights: str | None = None
    fit: FitReport = Field(default_factory=FitReport)
    costs: dict[str, float] = {}
    facts: dict[str, float] = {}
    views: dict[str, str] = {}
    """The file of each view."""
    sources: list[SourceRecord] = []
    shares: dict[str, dict[str, float]] = {}
    """If it has sources: the jobs whose costs make up its own, by score key."""

    @property
    def content(self) -> str:
        """Names the scores themselves."""
        return key_of({view: self.files[file] for view, file in self.views.items()})


class ClickRatios(Record):
    """Tagged clicks per other click."""

    tag: str
    train: float | None
    test: float | None


class SweepPoint(Record):
    key: str
    value: Any
    ratios: ClickRatios | None
    series: str = ""
    """The label of the model that is swept."""


class RowRecord(Record):
    label: str
    jobs: list[str]
    """The score key of each seed."""
    settings_note: str = ""
    """The changed settings, where the label has no room for them."""
    summary: str = ""
    section: str = "other"
    model: str | None = None
    """A registered name or `FILE.py:Class`. None if the model cannot be loaded again."""
    bases: list[str] = []
    """For a variant, the names that it is built on."""
    sources: list[str] = []
    """The rows whose scores it takes."""
    source_jobs: list[str] = []
    inputs: list[str] = []
    learns_from_clicks: bool | None = None
    exact: bool = True
    seeded: bool = True
    imported: bool = False
    built_on_imports: bool = False
    command: str | None = None
    sweep: SweepPoint | None = None

    @property
    def is_live(self) -> bool:
        return "live" in self.inputs or "showings" in self.inputs

    @property
    def has_unknown_inputs(self) -> bool:
        return self.imported or self.built_on_imports


class Axes(Record):
    """The metrics that a sweep's figure was asked to show."""

    metric: str | None = None
    against: str | None = None


class DataOptions(Record):
    data: str
    split: str
    test_sample: int | None


class SplitRecord(Record):
    fingerprint: str
    training_fingerprint: str
    stamp: str
    """Changes whenever reading the data again could give another split."""
    options: DataOptions
    name: str
    family: str = "mind"
    """Which leaderboard its predictions are for: `mind` or `ebnerd`."""
    training_context: str | None = None
    test_context: str | None = None
    """These name the requests' context, which the fingerprints leave out since few models are given it."""
    synthetic: bool
    labelled: bool
    has_text: bool
    has_showings: bool = True
    multilingual: bool = False
    """Whether its titles need other encoders than the English ones."""
    caption: str = ""
    impressions: int
    judged: int
    sampled_from: int | None
    statistics: dict[str, Statistics]
    notes: list[str]
    boards: dict[str, dict[str, RowRecord]] = {}
    """The rows of the leaderboard and of each sweep."""


class PendingRow(Record):
    """The jobs of a row that a run has set out to make, and that no board shows yet."""

    fits: list[str]
    scores: list[str]


class Manifest(Stored):
    kind = "manifest"
    current: str | None = None
    """The fingerprint of the split that tables show."""
    splits: dict[str, SplitRecord] = {}
    studies: dict[str, str] = {}
    """The split that each sweep last ran on."""
    axes: dict[str, Axes] = {}
    pending: list[PendingRow] = []

    def shown_jobs(self) -> set[str]:
        boards = [rows for split in self.splits.values() for rows in split.boards.values()]
        return {key for rows in boards for row in rows.values() for key in (*row.jobs, *row.source_jobs)}
