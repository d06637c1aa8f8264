"""Whether stored scores still come from the model as it is now. No user's code is run to tell."""

from collections.abc import Mapping

from bench.content import content_key
from bench.errors import BenchError
from bench.model import Recommender
from bench.planning import format1_keys, registry
from bench.planning.code import current_key, outside_bases
from bench.planning.describe import built_in_versions, outline
from bench.planning.jobs import PROTOCOL
from bench.planning.registry import ModelRef
from bench.store.folder import Store
from bench.store.records import JobRecord, Origin, RowRecord
from bench.text.revisions import downloaded_revision

CODE = "Made by code that has since changed; run it again."
FILES = "Made from a file or pretrained model that has since changed; run it again."


def why_outdated(address: str, job: JobRecord) -> str | None:
    """A sentence for a footnote, or None if nothing has changed."""
    origin = job.origin
    if address in registry.registered() and registry.absent_extra(address):
        return None if origin.protocol == PROTOCOL and not origin.format1_source else CODE
    try:
        model = ModelRef.find(address).given_settings(job.config)
        return CODE if _code_changed(model, job) else FILES if _files_changed(model, origin) else None
    except (OSError, BenchError):
        return CODE


def why_sources_outdated(job: JobRecord, shown: Mapping[str, RowRecord], store: Store) -> str | None:
    """The same for the rows that it depends on. `shown` is the leaderboard."""
    for source in job.sources:
        now = store.scores(source.scores).record() if store.scores(source.scores).exists() else None
        is_replaced = source.row in shown and source.scores not in shown[source.row].jobs
        if is_replaced or now is None or now.content != source.content:
            return f"Built on other scores of {source.row} than that row now has; run it again."
        if reason := (source.model and why_outdated(source.model, now)) or why_sources_outdated(now, shown, store):
            return reason
    return None


def _code_changed(model: ModelRef, job: JobRecord) -> bool:
    origin = job.origin
    if origin.protocol != PROTOCOL:
        return True
    if origin.format1_source:
        is_same = model.file and format1_keys.source_of(model.file, model.class_name) == origin.format1_source
        return not is_same or _base_changed(model, 1)
    if any(current_key(model.root / name) != content for name, content in origin.code.items()):
        return True
    if origin.source == model.source():
        return False
    if model.script:
        return origin.version is not None and _base_changed(model, origin.version)
    now = outline(model, job.config)
    return now.version != origin.version or any(origin.parts.get(role, 1) != part for role, part in now.parts.items())


def _base_changed(model: ModelRef, version: int) -> bool:
    """Whether the built-in class under a user's model has another version now."""
    bases = outside_bases(model.file, model.class_name) if model.file else [model.class_name]
    if bases == [Recommender.__name__]:  # which spares loading every model
        return False
    versions = built_in_versions()
    return next((versions[name] for name in bases if name in versions), version) != version


def _files_changed(model: ModelRef, origin: Origin) -> bool:
    """What is not on this machine has not been seen to change."""
    files = {model.root / name: content for name, content in origin.files.items()}
    return any(file.is_file() and content_key(file) != content for file, content in files.items()) or any(
        downloaded_revision(name) not in (None, commit) for name, commit in origin.revisions.items()
    )
