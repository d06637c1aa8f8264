"""Errors as users are meant to read them."""

import errno
import re
import sysconfig
import traceback
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import Path


class BenchError(Exception):
    """A problem that the user can fix. The message says how; no traceback is shown."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> BenchError:
    """The error for a mistyped name, with the nearest valid one."""
    names = list(valid)
    spellings = {known.lower(): known for known in names}
    nearest = get_close_matches(name.lower(), spellings, n=1, cutoff=0.4)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    return BenchError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names) or 'none'}.")


def refuse_unknown(kind: str, names: Iterable[str], valid: Collection[str]) -> None:
    """Raise for the first of the names that is not valid."""
    if strangers := [name for name in names if name not in valid]:
        raise unknown(kind, strangers[0], valid)


def missing_extra(feature: str, extra: str) -> BenchError:
    further = " && pip install --no-deps recbole==1.2.1" if extra == "recbole" else ""
    return BenchError(f"{feature} needs the extra [{extra}]. In the source folder: pip install '.[{extra}]'{further}")


def failures_in_words(failures: dict[str, str]) -> str:
    return "\n".join(f"{name} failed: {reason}" for name, reason in failures.items())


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
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}: {error.msg}."
    if isinstance(error, SystemExit):
        return f"Its code called exit({'' if error.code is None else repr(error.code)}){_place(error, deepest=True)}."
    return f"{type(error).__name__}: {error}{_place(error)}"


def _place(error: BaseException, deepest: bool = False) -> str:
    """The last line of the model's own code that was reached, or the last line of any module."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith("<frozen")]
    libraries = (Path(__file__).parent, Path(sysconfig.get_path("stdlib")))
    own = [
        frame
        for frame in frames
        if "-packages" not in frame.filename and not any(map(Path(frame.filename).is_relative_to, libraries))
    ]
    chosen = own if own and not deepest else frames
    return f" ({chosen[-1].filename}, line {chosen[-1].lineno})" if chosen else ""


def printable(text: str) -> str:
    """Without control characters, which could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
