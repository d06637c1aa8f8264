"""Which rows are meant by the names that a model depends on."""

from dataclasses import replace

from bench.errors import BenchError
from bench.planning.describe import describe
from bench.planning.planner import Planner
from bench.planning.rows import FixedRow, Row
from bench.store.folder import Store
from bench.store.records import LEADERBOARD, RowRecord, SplitRecord
from bench.text.languages import ENGLISH_ENCODER, MULTILINGUAL_ENCODER


def stored_rows(store: Store, split: SplitRecord) -> dict[str, RowRecord]:
    """The split's own rows, and the models of any other test sample, whose fits serve this one too."""
    splits = store.manifest().splits
    akin = [other for other in splits.values() if other.training_fingerprint == split.training_fingerprint]
    models = {name: row for other in akin for name, row in other.boards.get(LEADERBOARD, {}).items() if row.model}
    return models | (splits[split.fingerprint].boards.get(LEADERBOARD, {}) if split.fingerprint in splits else {})


def _multilingual(row: Row) -> Row:
    """With the multilingual encoder wherever the English one is only the default."""
    config = row.description.config
    if not (swapped := {key: MULTILINGUAL_ENCODER for key in row.defaulted if config[key] == ENGLISH_ENCODER}):
        return row
    description, code = describe(row.model, row.name, config | swapped, demo=False)
    note = f"{row.settings_note} Reads the titles with {MULTILINGUAL_ENCODER}, since they are not English."
    return replace(row, description=description, code=code, settings_note=note.strip())


class Linker:
    """A name is a row of this run, or else a stored row as it stands, or else a model that must run first."""

    def __init__(self, planner: Planner, rows: list[Row], store: Store, split: SplitRecord) -> None:
        self.planner, self.store, self.stored = planner, store, stored_rows(store, split)
        self.multilingual = split.multilingual
        self.known: dict[str, Row | FixedRow] = {row.name: row for row in rows}

    def linked(self, row: Row, path: tuple[str, ...] = ()) -> Row:
        if row.name in path:
            raise BenchError(f"{row.name} depends on itself: {' -> '.join([*path, row.name])}.")
        sources: dict[str, Row | FixedRow] = {}
        for name in row.description.depends_on:
            source = self._source(name, row)
            sources[name] = self.linked(source, (*path, row.name)) if isinstance(source, Row) else source
        linked = replace(_multilingual(row) if self.multilingual else row, sources=sources)
        fixed = [source.name for source in linked.upstream if isinstance(source, FixedRow)]
        if fixed and row.description.learns_from_scores:
            raise BenchError(
                f"{row.name} learns from validation scores, and {fixed[0]} has none: it was imported or given as a "
                "class object. For a blend, give the `weights`."
            )
        return linked

    def _source(self, text: str, dependant: Row) -> Row | FixedRow:
        try:
            return self.find(text)
        except BenchError as error:
            raise BenchError(f"{dependant.name} depends on {text!r}. {error}") from None

    def find(self, text: str) -> Row | FixedRow:
        name = self.planner.name_of(text)
        if name in self.known:
            return self.known[name]
        record = self.stored.get(name)
        if record is None or name in self.planner.overrides.given:
            self.known[name] = self.planner.row(text, also_valid=(*self.known, *self.stored))
        elif record.model:
            self.known[name] = self.planner.row_as_stored(name, record, self.store.scores(record.jobs[0]).record())
        else:
            self.known[name] = FixedRow(name, record)
        return self.known[name]
