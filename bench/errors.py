"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class BenchError(Exception):
    """A problem that the user can fix. The message says how; no traceback is shown."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> BenchError:
    """The error for a mistyped name, with the nearest valid one."""
    names = list(valid)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.4)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return BenchError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names) or 'none'}.")


def missing_extra(feature: str, extra: str) -> BenchError:
    return BenchError(f"{feature} needs the extra [{extra}]. In the source folder: pip install '.[{extra}]'")
