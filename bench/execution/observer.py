"""How a run reports its progress."""

from collections.abc import Callable

from bench.store.records import SplitRecord


class Observer:
    """Told how a run is going. This one stays silent."""

    def progress(self, job: str, stage: str, done: int, total: int) -> None: ...

    def job_ended(self, job: str) -> None: ...

    def row_finished(self, name: str, split: SplitRecord, reused: bool, auc: Callable[[], float], ran_on: str) -> None:
        """`auc` measures the row when it is called. `ran_on` is its device and precision, if it has any."""
