"""The keys under which 0.2.0 stored its jobs, so that an upgrade neither repeats them nor calls them outdated."""

from pathlib import Path

from bench.content import content_key
from bench.files import key_of
from bench.planning.code import modules_beside, stated_imports
from bench.planning.rows import Row
from bench.sealing import checksum
from bench.store.format1 import release
from bench.store.records import Origin, SplitRecord
from bench.text.revisions import is_only_revision

_DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_RECIPE = "modules.json"


def fit_key(row: Row, origin: Origin, seed: int, split: SplitRecord) -> str | None:
    """None unless this is a built-in model that computes what it did then.

    Format 1 noted neither a pretrained model's commit nor all that a user's model depends on. So a commit must
    be the only one that this machine has had, and users' models are never taken over.
    """
    source, config = release().sources.get(row.model.address), row.description.keyed(row.description.fit_config)
    if source is None or {origin.protocol, origin.version, *origin.parts.values()} != {1}:
        return None
    if not all(map(is_only_revision, origin.revisions)):
        return None
    if not all(_is_plain_encoder(config[key]) for key in ("encoder", "teacher") if config.get(key)):
        return None
    paths = {key: Path(config[key]) for key in row.description.paths if config[key]}
    files = {key: content_key(path) for key, path in paths.items() if path.exists()}
    return key_of(split.training_fingerprint, config, files, source, seed)


def _is_plain_encoder(name: str) -> bool:
    """0.2.0 ignored most of a sentence encoder's own recipe, which makes no difference for these."""
    return name == _DEFAULT_ENCODER or (Path(name).is_dir() and not Path(name, _RECIPE).exists())


def score_key(fit: str, split: SplitRecord) -> str:
    return key_of(fit, split.fingerprint)


def source_of(file: Path, class_name: str) -> str:
    """What 0.2.0 would take as the hash of a user's model: its modules, and ours that they lead to."""
    local = modules_beside(file)
    checksums = {name: checksum(module) for name, module in local.items()}
    waiting = ["bench.model", *(name for module in local.values() for name in stated_imports(module.read_bytes(), ""))]
    while waiting:
        if (name := waiting.pop()) in release().checksums and name not in checksums:
            checksums[name] = release().checksums[name]
            waiting += release().imports[name]
    return key_of(class_name, checksums)
