"""What installed packages, ours included, have registered."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

_PREFIX = "newsbench."


@cache
def _by_kind() -> dict[str, dict[str, EntryPoint]]:
    every = entry_points()
    groups = [group for group in every.groups if group.startswith(_PREFIX)]
    return {group.removeprefix(_PREFIX): {point.name: point for point in every.select(group=group)} for group in groups}


def installed(kind: str) -> dict[str, EntryPoint]:
    """The entry points in the group `newsbench.<kind>`, by name."""
    return _by_kind().get(kind, {})


def plugin_packages() -> list[str]:
    return sorted({point.module.partition(".")[0] for points in _by_kind().values() for point in points.values()})
