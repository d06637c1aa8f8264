"""A row on its way, and the order in which rows that depend on others can be done."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from bench.planning.jobs import Job
from bench.planning.rows import FixedRow, Row
from bench.store.folder import Store
from bench.store.records import RowRecord, SourceRecord


@dataclass
class RowWork:
    row: Row
    jobs: list[Job] = field(default_factory=list)
    waiting: list[Job] = field(default_factory=list)
    validations: list[Job] = field(default_factory=list)
    """One per job, if another row learns from this one's validation scores."""
    failure: str | None = None

    @property
    def score_keys(self) -> list[str]:
        return [job.score_key for job in self.jobs]

    def record(self, command: str | None) -> RowRecord:
        row = self.row
        return RowRecord(
            label=row.label,
            settings_note=row.settings_note,
            summary=row.description.summary,
            section=row.section,
            jobs=self.score_keys,
            model=None if row.model.given else row.model.address,
            bases=list(row.bases),
            sources=[source.name for source in row.sources.values()],
            source_jobs=[key for job in self.jobs for source in job.sources for key in source.keys],
            inputs=row.inputs,
            learns_from_clicks=row.learns_from_clicks,
            exact=row.exact,
            seeded=row.seeded,
            built_on_imports=row.has_unknown_inputs,
            command=row.stored.command if row.stored else command,
        )


def waves(rows: list[Row]) -> list[list[Row]]:
    """The rows and all their sources, each once and after its own sources."""
    upstream = [source for row in rows for source in row.upstream if isinstance(source, Row)]
    distinct = list({row.name: row for row in (*rows, *upstream)}.values())
    depths = [_depth(row) for row in distinct]
    return [[row for row, own in zip(distinct, depths, strict=True) if own == depth] for depth in sorted(set(depths))]


def _depth(row: Row) -> int:
    return max((1 + _depth(source) for source in row.sources.values() if isinstance(source, Row)), default=0)


def needing_validation(rows: list[Row]) -> set[str]:
    learners = [row for wave in waves(rows) for row in wave if row.description.learns_from_scores]
    return {source.name for row in learners for source in row.upstream}


@dataclass(frozen=True)
class Supply:
    """The finished scores of one row's sources."""

    row: Row
    works: Mapping[str, RowWork]
    store: Store

    @property
    def failure(self) -> str | None:
        failed = [
            one.name for one in self.row.sources.values() if isinstance(one, Row) and self.works[one.name].failure
        ]
        return f"It depends on {failed[0]}, which failed: {self.works[failed[0]].failure}" if failed else None

    def _keys(self, source: Row | FixedRow) -> list[str]:
        return self.works[source.name].score_keys if isinstance(source, Row) else source.record.jobs

    @property
    def seeds(self) -> int | None:
        """How many seeds all sources have. None if none of them depends on the seed."""
        return min((len(self._keys(one)) for one in self.row.sources.values() if one.seeded), default=None)

    def of_seed(self, seed: int) -> tuple[SourceRecord, ...]:
        return tuple(self._source(name, source, seed) for name, source in self.row.sources.items())

    def _source(self, name: str, source: Row | FixedRow, seed: int) -> SourceRecord:
        seed = seed if source.seeded else 0
        key = self._keys(source)[seed]
        validations = self.works[source.name].validations if isinstance(source, Row) else []
        validation = validations[seed].score_key if validations else None
        return SourceRecord(
            name=name,
            row=source.name,
            model=source.model.address if isinstance(source, Row) and not source.model.given else None,
            scores=key,
            content=self.store.scores(key).record().content,
            validation=validation,
            validation_content=validation and self.store.scores(validation).record().content,
        )
