"""How a run reports its progress."""

from bench.runs.plan import Job, Row
from bench.runs.session import Session


class Observer:
    """Told how a run is going. This one stays silent."""

    def progress(self, job: Job | str, stage: str, done: int, total: int) -> None: ...

    def job_ended(self, job: Job | str) -> None: ...

    def row_finished(self, session: Session, row: Row, reused: bool) -> None: ...
