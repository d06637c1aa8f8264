"""Checking what a user wrote against a typed record."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from bench.errors import BenchError, refuse_unknown


def validated[Kind: BaseModel](kind: type[Kind], values: Mapping[str, Any], where: str) -> Kind:
    refuse_unknown(f"key in {where}", values, kind.model_fields)
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise BenchError(f"{where}: {problem['loc'][0]} cannot be {problem['input']!r}: {problem['msg']}.") from None
