"""Errors as users are meant to read them."""

import errno
import re
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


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


def explain(error: BaseException) -> str:
    """A failure in words. For a fault in a model's code, also the line."""
    if isinstance(error, BenchError):
        return str(error)
    if isinstance(error, MemoryError) or any(text in str(error) for text in ("out of memory", "allocate memory")):
        return "Memory ran out. Lower batch_size or history with --set, or use fewer workers or a larger machine."
    if isinstance(error, OSError):
        full = error.errno == errno.ENOSPC or "No space left" in str(error)
        return (
            "The disk is full. Free some space (see `bench clean`); the same command then goes on."
            if full
            else str(error)
        )
    frames = traceback.extract_tb(error.__traceback__)
    harness = Path(__file__).parent
    own = [f for f in frames if "-packages" not in f.filename and not Path(f.filename).is_relative_to(harness)]
    place = "".join(f" ({frame.filename}, line {frame.lineno})" for frame in (own or frames)[-1:])
    return f"{type(error).__name__}: {error}{place}"


def printable(text: str) -> str:
    """Without control characters, which could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
