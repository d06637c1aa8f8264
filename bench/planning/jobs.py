"""A row's jobs, each identified by what decides its numbers and by nothing else."""

import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.content import content_key
from bench.files import key_of
from bench.planning import format1_keys
from bench.planning.code import current_key, syntax_key
from bench.planning.editions import current_edition
from bench.planning.named_files import NamedFiles, texts_in
from bench.planning.rows import Row
from bench.store.folder import Store
from bench.store.records import Origin, SourceRecord, SplitRecord
from bench.text.revisions import downloaded_revision, revision_of

PROTOCOL = 1
"""Raise this when the harness changes what any model is given or how its scores are taken."""


@dataclass(frozen=True)
class EditionKey:
    list_key: str
    name: str


@dataclass(frozen=True)
class Identity:
    """What a row's seeds share."""

    fit: str
    scoring: str
    origin: Origin
    named: NamedFiles
    edition: EditionKey | None = None


@dataclass(frozen=True)
class Job:
    """One row with one seed: a fit, which other jobs may share, and the scores of one split."""

    row: Row = field(repr=False)
    identity: Identity = field(repr=False)
    seed: int
    fit_key: str
    score_key: str
    sources: tuple[SourceRecord, ...] = ()
    on_validation: bool = False
    """It scores the validation part instead of the test set, for a row that learns from those scores."""

    def __str__(self) -> str:
        name = f"{self.row.name}, seed {self.seed}" if self.seed else self.row.name
        return f"{name}, validation" if self.on_validation else name

    def validating(self) -> "Job":
        given = [source.validation_content for source in self.sources]
        return replace(self, score_key=key_of(self.fit_key, self.identity.scoring, given), on_validation=True)


def setting_texts(row: Row) -> list[str]:
    """The texts in the settings that may name a file or a pretrained model. A versioned model says which do."""
    about = row.description
    keys = about.paths if about.versioned else about.config
    return [text for key in keys for text in texts_in(about.config.get(key))]


def downloaded_revisions(row: Row) -> dict[str, str]:
    return {text: commit for text in setting_texts(row) if (commit := downloaded_revision(text))}


def identify(row: Row, store: Store) -> Identity:
    if row.model.given:  # it may depend on anything in the process, so no two runs are taken for the same
        return Identity(uuid.uuid4().hex, "", _origin(row), NamedFiles())
    return _by_version(row, store) if row.description.versioned else _by_code(row, store)


def _origin(row: Row) -> Origin:
    about = row.description
    return Origin(protocol=PROTOCOL, version=about.version, parts=about.parts, source=row.model.source())


def _checksums_of(text: str, store: Store) -> dict[Path, str]:
    """A versioned model is not watched, so a folder such as "." counts by the files that lie directly in it."""
    named = NamedFiles.find([text], [Path.cwd()], store.path)
    direct = sorted(file for folder in named.surrounding for file in folder.iterdir() if file.is_file())
    return named.checksums | {file: content_key(file) for file in direct}


def _by_version(row: Row, store: Store) -> Identity:
    about, texts = row.description, setting_texts(row)
    revisions = {text: commit for text in texts if (commit := revision_of(text))}
    named = {text: _checksums_of(text, store) for text in texts}

    def decided_by(config: dict[str, object]) -> str:
        own = [text for text in texts_in(config) if text in named]
        contents = [[(file.name, content) for file, content in named[text].items()] for text in own]
        versions, commits = [about.version, about.parts], list(map(revisions.get, own))
        return key_of(PROTOCOL, row.model.address, versions, about.keyed(config), contents, commits)

    files = {str(file): content for checksums in named.values() for file, content in checksums.items()}
    origin = _origin(row).model_copy(update={"files": files, "revisions": revisions})
    return Identity(decided_by(about.fit_config), decided_by(about.config), origin, NamedFiles())


def _by_code(row: Row, store: Store) -> Identity:
    about, root = row.description, row.model.root
    named = NamedFiles.find(setting_texts(row), [Path.cwd(), root], store.path)
    files = {row.model.name_of(file): content for file, content in named.checksums.items()}

    def content_of(name: str) -> str | None:
        return syntax_key(row.code.sources[name]) if name in row.code.sources else current_key(root / name)

    fit_config, config = about.keyed(about.fit_config), about.keyed(about.config)
    known = key_of(PROTOCOL, row.model.class_name, about.version, about.parts, row.code.imported, fit_config)
    edition = current_edition(store.editions(known), files, downloaded_revisions(row), content_of)
    origin = _origin(row).model_copy(update={"revisions": edition.revisions})
    return Identity(key_of(known, edition.name), key_of(config), origin, named, EditionKey(known, edition.name))


def job_of(
    row: Row, identity: Identity, seed: int, split: SplitRecord, store: Store, sources: tuple[SourceRecord, ...] = ()
) -> Job:
    learned = [source.validation_content for source in sources if row.description.learns_from_scores]
    given: list[object] = [[source.scores, source.content] for source in sources]
    inputs = row.description.inputs
    if "context" in inputs and split.test_context:
        learned, given = [*learned, split.training_context], [*given, split.test_context]
    if "live" in inputs and not split.labelled:
        given.append("showings go on")  # before 0.4.0 they stopped with the labels, and those scores must not serve

    def with_fit(fit_key: str) -> Job:
        return Job(row, identity, seed, fit_key, key_of(fit_key, identity.scoring, split.fingerprint, *given), sources)

    job = with_fit(key_of(split.training_fingerprint, identity.fit, seed, *learned))
    if given or store.fit(job.fit_key).path.exists():
        return job
    earlier = format1_keys.fit_key(row, identity.origin, seed, split)
    if earlier is None or not store.fit(earlier).exists():
        return job
    if row.description.config != row.description.fit_config:
        return with_fit(earlier)
    return replace(job, fit_key=earlier, score_key=format1_keys.score_key(earlier, split))
