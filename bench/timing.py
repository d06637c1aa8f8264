"""Timing a piece of work, for forecasts."""

import time
from collections.abc import Callable
from typing import Any


def seconds_of(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start
