"""`bench recipe`: one settings file from which `bench run` makes the shown rows again."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from bench.data.downloads import RELEASES
from bench.data.sources import DEMO
from bench.files import write_text
from bench.planning import registry
from bench.planning.labels import is_secret
from bench.planning.planner import Planner
from bench.planning.registry import ModelRef
from bench.results.results import Results
from bench.scripts import script_of
from bench.store.records import LEADERBOARD, JobRecord


@dataclass(frozen=True)
class Recipe:
    text: str
    rows: list[str]
    """The shown rows that it makes."""
    files: list[str]
    """What must go with it."""
    warnings: list[str]


@dataclass(frozen=True)
class _Entry:
    address: str
    job: JobRecord
    seeds: int


class _Unrepeatable(Exception):
    """Says why a row cannot be made again."""


def recipe(results: Results | None = None, output: str | Path | None = None) -> Recipe:
    """Every setting is spelled out, so that neither a bench.toml nor a later default can change a row."""
    results = results or Results()
    entries, warnings = dict[str, _Entry](), []
    for name, row in results.rows.items():
        try:
            entries = _with(entries, results, name, row.model, results.jobs[name][0], len(row.jobs))
        except _Unrepeatable as reason:
            warnings.append(f"{name} is left out: {reason}.")
    warnings += [f"{name} will differ: {why}" for name, why in results.outdated.items() if name in entries]
    writer = _Writer(warnings)
    tables = {name: writer.table(name, entry, entries) for name, entry in entries.items()}
    run = writer.run(results, entries)
    files = sorted(writer.files)
    head = ["Makes these rows again: bench run --config FILE", "Paths start from the working folder."]
    head += [*(["These files must go with it:"] if files else []), *(f"  {file}" for file in files), *warnings]
    document = tomlkit.dumps({"run": run} | {name: table for name, table in tables.items() if table})
    text = "".join(f"# {' '.join(line.splitlines())}\n" for line in head) + "\n" + document
    if output is not None:
        write_text(Path(output), text)
    return Recipe(text, [name for name in results.rows if name in entries], files, warnings)


def _with(
    entries: dict[str, _Entry], results: Results, name: str, address: str | None, job: JobRecord, seeds: int
) -> dict[str, _Entry]:
    """The entries and this row, behind the rows that it depends on."""
    if address is None:
        raise _Unrepeatable(f"{name} was imported or given as a class object, so only its scores are stored")
    if name in entries:
        if entries[name].job.config != job.config:
            raise _Unrepeatable(f"it needs {name} with other settings than another row does")
        return entries | {name: _Entry(address, job, max(seeds, entries[name].seeds))}
    for source in job.sources:
        shown = results.split.boards.get(LEADERBOARD, {}).get(source.row)
        if source.row in results.rows and shown and source.scores not in shown.jobs:
            raise _Unrepeatable(f"it was built on other scores of {source.row} than that row now has")
        needed, record = 1 if shown and not shown.seeded else seeds, results.store.scores(source.scores).record()
        entries = _with(entries, results, source.row, source.model, record, needed)
    return entries | {name: _Entry(address, job, seeds)}


def _portable(path: str | Path) -> str:
    """From the working folder if it lies there, and without the home folder's name."""
    path = Path(path)
    if path.is_relative_to(Path.cwd()):
        return path.relative_to(Path.cwd()).as_posix()
    return f"~/{path.relative_to(Path.home()).as_posix()}" if path.is_relative_to(Path.home()) else str(path)


def _portable_class(address: str) -> str:
    file = script_of(address)
    return f"{_portable(file)}:{address.rpartition(':')[2]}" if file else address


@dataclass
class _Writer:
    warnings: list[str]
    files: set[str] = field(default_factory=set)

    def run(self, results: Results, entries: dict[str, _Entry]) -> dict[str, Any]:
        options, seeds = results.split.options, {name: one.seeds for name, one in entries.items() if one.seeds > 1}
        models = [
            name if self._is_variant(name, one) else _portable_class(one.address) for name, one in entries.items()
        ]
        data = options.data
        if Path(data).is_absolute():
            data = _portable(data)
            data = f"./{data}" if data in (DEMO, *RELEASES) else data  # not the data sets of those names
        run: dict[str, Any] = {
            "models": models,
            "data": data,
            "split": options.split,
            "test_sample": options.test_sample,
        }
        run |= {"fingerprint": results.split.fingerprint, "seeds": seeds or None}
        return {key: value for key, value in run.items() if value is not None}

    @staticmethod
    def _is_variant(name: str, entry: _Entry) -> bool:
        return name != Planner.name_of(entry.address)

    def table(self, name: str, entry: _Entry, entries: dict[str, _Entry]) -> dict[str, Any]:
        self._note_files(entry)
        table: dict[str, Any] = {}
        if self._is_variant(name, entry):
            table["base"] = _portable_class(entry.address)
            if Planner.name_of(entry.address) in entries:
                table["inherit"] = False
        for key, value in entry.job.config.items():
            if is_secret(key):
                self.warnings.append(f"{name}.{key} is secret, and left out. Give it with --set.")
            elif value is not None:
                table[key] = _portable_class(value) if isinstance(value, str) else value
        unset = [key for key, value in entry.job.config.items() if value is None]
        return table | {"unset": unset} if unset else table

    def _note_files(self, entry: _Entry) -> None:
        origin, file = entry.job.origin, script_of(entry.address)
        if file is None and entry.address in registry.registered() and not registry.absent_extra(entry.address):
            root = ModelRef.find(entry.address).given_settings(entry.job.config).root
        else:
            root = file.parent if file else Path.cwd()
        used = [Path(os.path.normpath(root / name)) for name in (*origin.code, *origin.files)]
        self.files.update(map(_portable, [*used, file] if file else used))
