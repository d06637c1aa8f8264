"""Reading a record of any released format as today's. Files are left as they are; only writing upgrades one."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench.errors import BenchError
from bench.files import read_json
from bench.sealing import read_sealed
from bench.store import format1
from bench.store.records import FORMAT, Stored

Fields = dict[str, Any]

MIGRATIONS: dict[int, dict[str, Callable[[Fields], Fields]]] = {1: format1.TO_FORMAT_2}
"""By format and kind of record, the step to the next format. A kind that is absent did not change."""


def read_stored[Kind: Stored](file: Path, kind: type[Kind]) -> Kind | None:
    """None if the file is missing or damaged."""
    fields = read_sealed(file) or format1.read_checked(file)
    found = fields.get("format", 1) if fields else _claimed_format(file)
    if found > FORMAT:
        raise BenchError(
            f"{file} has results format {found}, and this newsbench reads up to {FORMAT}. Upgrade newsbench."
        )
    if fields is None:
        return None
    for older in range(found, FORMAT):
        if step := MIGRATIONS[older].get(kind.kind):
            fields = step(fields)
    return kind.model_validate(fields | {"format": FORMAT})


def _claimed_format(file: Path) -> int:
    """A newer format may have a checksum that we cannot check."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        return int(read_json(file)["format"])
    return 0
