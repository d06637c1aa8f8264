"""Saying in a row's label how it differs from the model's defaults."""

import json
import os
import re
from pathlib import Path
from typing import Any

ROOM = 36
"""The most characters of settings that a label holds."""
_SECRET = re.compile(r"(^|_)(api_?key|token|secret|password)$")


def is_secret(key: str) -> bool:
    return bool(_SECRET.search(key))


def stated(key: str, value: Any) -> str:
    """`key=value` in plain ASCII, less what has no place in a shared table: secrets and the home folder."""
    if is_secret(key):
        return f"{key}=(hidden)"
    is_plain = isinstance(value, str) and value and value.isascii() and value.isprintable()
    text = value if is_plain else json.dumps(value)
    if isinstance(value, float):
        text = text.removesuffix(".0")
    return f"{key}={text.replace(str(Path.home()) + os.sep, '~' + os.sep)}"


def label_with(name: str, settings: list[str], always: int = 0) -> tuple[str, bool]:
    """The label, and whether it had room for all the settings. The first `always` are shown whatever their length."""
    shown = settings[:always]
    for setting in settings[always:]:
        if len(", ".join([*shown, setting])) <= ROOM:
            shown.append(setting)
    whole = len(shown) == len(settings)
    listed = ", ".join(shown if whole else [*shown, "..."])
    return f"{name} [{listed}]" if listed else name, whole
