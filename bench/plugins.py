"""What installed packages, ours included, have registered."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points


@cache
def installed(kind: str) -> dict[str, EntryPoint]:
    """The entry points in the group `newsbench.<kind>`, by name."""
    return {point.name: point for point in entry_points(group=f"newsbench.{kind}")}
