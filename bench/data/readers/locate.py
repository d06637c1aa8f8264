"""Finding a dataset's periods in the folders and archives that people keep them in."""

import re
from itertools import chain
from pathlib import Path

from bench.data.readers.files import File, children, is_table_name, is_zip, named, open_zip
from bench.errors import BenchError

BEHAVIORS = "behaviou?rs"
_ROLES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation", "eval", "evaluation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_NAME = re.compile(
    rf"(?:(.*?)[_ .-]?)?({'|'.join(_ROLES)})(?:[_ -]?(?:set|data))?(?: \(\d+\))?(?:\.zip)?", re.IGNORECASE
)


def _family_and_role(name: str) -> tuple[str, str] | None:
    match = _NAME.fullmatch(name)
    return (match[1] or "", _ROLES[match[2].lower()]) if match else None


def enter(place: File) -> File:
    """Open an archive, and step through folders that only wrap one other."""
    if is_zip(place):
        place = open_zip(place)
    while len(inside := children(place)) == 1 and not is_period(place) and (inside[0].is_dir() or is_zip(inside[0])):
        place = enter(inside[0])
    return place


def is_period(folder: File) -> bool:
    return any(is_table_name(child.name, BEHAVIORS) for child in children(folder))


def _by_role(folder: File, family: str | None = None) -> dict[str, File]:
    found: dict[tuple[str, str], File] = {}
    # Sorted, so that an unpacked folder comes before the archive beside it.
    for child in children(folder):
        key = _family_and_role(child.name)
        if key and family in (None, key[0]) and (child.is_dir() or is_zip(child)):
            first = found.setdefault(key, child)
            if first.name != child.name.removesuffix(".zip") and first is not child:
                raise BenchError(f"{folder} holds both {first.name} and {child.name}. Keep one of them there.")
    if len(trains := [child.name for (_, role), child in found.items() if role == "train"]) > 1:
        raise BenchError(f"{folder} holds several datasets. Give --data the one you mean: {', '.join(trains)}.")
    families = [name for name, role in found if role == "train"]
    # Where train has a dev of its own family, that one wins.
    ranked = sorted(found.items(), key=lambda item: item[0][0] in families)
    return {role: child for (_, role), child in ranked}


def _period(place: File) -> File:
    if not is_period(folder := enter(place)):
        raise BenchError(f"{place} holds no behaviors file.")
    return folder


def train_and_dev(path: Path) -> tuple[File, File]:
    """From the folder or archive that holds both, or from either one if the other lies beside it."""
    root = enter(path)
    if is_period(root) and (key := _family_and_role(path.name)):
        roles = _by_role(path.parent, key[0])
    else:
        roles = _by_role(root)
    if "train" not in roles or not (later := roles.get("dev") or roles.get("test")):
        raise BenchError(
            f"{path} needs a training and a test period: train/ beside dev/ or valid/, or MINDsmall_train beside "
            "MINDsmall_dev, as folders or zips."
        )
    return _period(roles["train"]), _period(later)


def latest_period(path: Path) -> File:
    """The period at `path`, or the test or else dev period inside it."""
    root = enter(path)
    roles = {} if is_period(root) else _by_role(root)
    return _period(roles.get("test") or roles.get("dev") or root)


def some_behaviors(path: Path) -> File | None:
    """The behaviors file of any period at or in `path`."""
    root = enter(path)
    inner = (enter(child) for child in children(root) if _family_and_role(child.name))
    return next((named(folder, BEHAVIORS) for folder in chain([root], inner) if is_period(folder)), None)
