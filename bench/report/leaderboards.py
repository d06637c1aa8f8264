"""From a table's definition to its grid."""

import re
from dataclasses import dataclass, field

from bench.evaluation.metric import Measure
from bench.evaluation.names import COSTS
from bench.evaluation.standings import FEWEST_IMPRESSIONS
from bench.report import captions, paper
from bench.report.definition import Definition
from bench.report.footnotes import Footnotes
from bench.report.grid import Cell, Heading, Line, Table, label_of, p_text
from bench.report.presets import Cost, Wanted, columns_of, title_of
from bench.report.records import Contest, Record, contests, job_records, peeks
from bench.report.selection import Selection, select
from bench.results.results import Results

_VIEW_TITLES = {"all": "With history", "no-history": "History hidden"}
_PEEKS = "Keeps a profile made from the hidden history, so it is neither bolded nor tested here."
_UNTESTED = "One number for the whole slice, so it is not tested: the lack of a mark is no tie."
_TOO_SMALL = f"Fewer than {FEWEST_IMPRESSIONS} impressions: too small to rank by, so nothing is bolded or marked."


@dataclass(frozen=True)
class _Shown:
    """One column for one dataset."""

    dataset: str
    results: Results
    wanted: Wanted
    records: dict[str, Record]
    contest: Contest | None = None
    notes: list[str] = field(default_factory=list)


def leaderboard(
    every: list[Results], definition: Definition, footnotes: Footnotes | None = None, with_tests: bool = False
) -> Table:
    """`with_tests` puts every pair's test into the records."""
    return _Builder(select(every, definition), definition, footnotes or Footnotes(), with_tests).table()


def overview(results: Results) -> Table:
    """What a command prints when it has made rows."""
    return leaderboard([results], Definition(table="mind"))


class _Builder:
    def __init__(self, selection: Selection, definition: Definition, footnotes: Footnotes, with_tests: bool) -> None:
        self.datasets, self.sections = selection.datasets, selection.sections
        self.definition, self.footnotes, self.with_tests = definition, footnotes, with_tests
        self.columns = [column for title in self.datasets for column in self._columns_of(title)]
        self.measures = [column.wanted for column in self.columns if isinstance(column.wanted, Measure)]

    def _columns_of(self, dataset: str) -> list[_Shown]:
        results = self.datasets[dataset]
        wanted = columns_of(self.definition, results)
        found = iter(contests(results, [one for one in wanted if isinstance(one, Measure)], self.definition.reference))
        return [self._shown(dataset, one if isinstance(one, Cost) else next(found)) for one in wanted]

    def _shown(self, dataset: str, what: Cost | Contest) -> _Shown:
        results = self.datasets[dataset]
        if isinstance(what, Cost):
            return _Shown(dataset, results, what, self._by_model(job_records(results, "costs", [what.name])))
        if not what.column.n and len(self.datasets) == 1:
            results.column(what.measure.metric, what.measure.slice)  # says why there is nothing
        notes = [_TOO_SMALL] if what.is_too_small else [] if what.column.tests else [_UNTESTED]
        return _Shown(dataset, results, what.measure, self._by_model(what.records(self.with_tests)), what, notes)

    def _by_model(self, records: list[Record]) -> dict[str, Record]:
        found = {record["model"]: record | {"label": self._label(record["model"])} for record in records}
        return {model: found[model] for model in self.sections if model in found}

    def _label(self, model: str) -> str:
        stored = next(results.rows[model].label for results in self.datasets.values() if model in results.rows)
        return self.definition.rename.get(model, stored)

    def table(self) -> Table:
        definition, reference = self.definition, self.definition.reference and self._label(self.definition.reference)
        lines = [self._line(model) for model in self.sections]
        headings = [self._heading(column) for column in self.columns]
        marked: list[Heading | Line | Cell] = [*headings, *lines, *(cell for line in lines for cell in line.cells)]
        records = [record for column in self.columns for record in column.records.values()]
        if definition.table == "cost":
            records = [one for results in self.datasets.values() for one in job_records(results, "costs", COSTS)]
        published = self._published() if definition.with_paper else []
        return Table(
            name=definition.name or definition.table or "columns",
            title=title_of(definition, reference),
            caption=self._caption(reference, lines),
            headings=headings,
            lines=[*lines, *self._improvement(), *self._published_lines(published)],
            footnotes=self.footnotes.explained(one.footnotes for one in marked),
            records=records + published,
            label=definition.label or self._usual_label(),
            key=self._key(),
        )

    def _heading(self, column: _Shown) -> Heading:
        wanted, letters = column.wanted, self.footnotes.letters(column.notes)
        if isinstance(wanted, Cost):
            group, title = "", wanted.title
        elif self.definition.table == "slices":
            assert column.contest
            group, title = wanted.slice.title, f"n = {column.contest.column.n:,}"
        else:
            slices = {measure.slice.name for measure in self.measures}
            titles = _VIEW_TITLES if slices <= _VIEW_TITLES.keys() else {}
            group = "" if slices == {"all"} else titles.get(wanted.slice.name, wanted.slice.title)
            title = wanted.metric.title + ("" if wanted.metric.higher_is_better else " ↓")
        if len(self.datasets) > 1:
            group = f"{column.dataset}: {group}" if group else column.dataset
        return Heading(title, group, letters)

    def _line(self, model: str) -> Line:
        label, holding = self._label(model), {key: one for key, one in self.datasets.items() if model in one.rows}
        notes = {dataset: captions.row_notes(results, model) for dataset, results in holding.items()}
        if len(labels := {results.rows[model].label for results in holding.values()}) > 1:
            notes = {key: [f"{holding[key].rows[model].label}.", *own] for key, own in notes.items()}
            label = self.definition.rename.get(model, min(labels, key=len).partition(" [")[0])
        texts = [
            note if all(note in others for others in notes.values()) else f"On {dataset}: {note}"
            for dataset, own in notes.items()
            for note in own
        ]
        letters = self.footnotes.letters(texts)
        cells = [self._cell(model, column) for column in self.columns]
        return Line(label, cells, self.sections[model], letters, is_apart=model == self.definition.reference)

    def _cell(self, model: str, column: _Shown) -> Cell:
        if (record := column.records.get(model)) is None:
            return Cell()
        if isinstance(column.wanted, Cost):
            return Cell(record["value"], column.wanted.digits, record["std"])
        marks = {"†": record["below_best"] or record.get("worse"), "‡": record.get("better"), "?": record["few_seeds"]}
        return Cell(
            record["value"],
            spread=record["std"],
            best=record["best"],
            second=record["second"] and self.definition.underlines,
            mark="".join(mark for mark, applies in marks.items() if applies),
            footnotes=self.footnotes.letters(
                [_PEEKS] if peeks(column.results, model, column.wanted.slice.view) else []
            ),
            change=record["change"] if self.definition.ablation not in (None, model) else None,
        )

    def _improvement(self) -> list[Line]:
        if not self.definition.ours or not self.measures:
            return []
        records = [column.records.get(self.definition.ours, {}) for column in self.columns]
        gains = [
            Cell() if (gain := one.get("improvement")) is None else Cell(gain, text=f"{gain:+.2%}") for one in records
        ]
        tests = [Cell() if (p := one.get("improvement_p")) is None else Cell(p, text=p_text(p)) for one in records]
        return [Line("Improvement", gains, is_summary=True), Line("p", tests, is_summary=True)]

    def _published(self) -> list[Record]:
        models = {model: self._label(model).partition(" [")[0] for model in self.sections}
        columns = [(measure.slice.name, measure.metric.name) for measure in self.measures]
        return paper.records(models, str(self.definition.table), columns)

    def _published_lines(self, records: list[Record]) -> list[Line]:
        lines = []
        for model, label in {record["model"]: record["label"] for record in records}.items():
            values = {f"{one['slice']}/{one['metric']}": one["value"] for one in records if one["model"] == model}
            cells = [Cell(values.get(column.wanted.name)) for column in self.columns]
            lines.append(Line(label, cells, paper.SECTION, is_summary=True))
        return lines

    def _caption(self, reference: str | None, lines: list[Line]) -> str:
        rename = self.definition.rename
        parts = [captions.data_caption(results.split, title) for title, results in self.datasets.items()]
        if self.measures:
            has_lower = not all(measure.metric.higher_is_better for measure in self.measures)
            parts += [
                captions.marks_caption(self.definition, reference, has_lower),
                captions.LOWER if has_lower else "",
            ]
            if any("?" in cell.mark for line in lines for cell in line.cells):
                parts.append(captions.FEW_SEEDS)
            parts += [captions.seeds_caption(self.datasets.values(), rename), self._sizes()]
            for title, results in self.datasets.items():
                facts = captions.facts_caption(results, rename)
                parts.append(f"On {title}: {facts}" if facts and len(self.datasets) > 1 else facts)
        if len(self.measures) < len(self.columns):
            parts.append("Wall-clock time. Memory is that of the whole process, without a GPU's.")
        return " ".join(filter(None, parts))

    def _sizes(self) -> str:
        """For the columns that cover only some of the impressions."""
        sizes = [
            f"{self._heading(column).full_title} {column.contest.column.n:,}"
            for column in self.columns
            if column.contest and column.contest.column.n != column.results.split.judged
        ]
        return f"Impressions counted: {'; '.join(sizes)}." if sizes and self.definition.table != "slices" else ""

    def _key(self) -> dict[str, str]:
        """What each heading means."""
        key = {}
        for column in self.columns:
            if isinstance(wanted := column.wanted, Cost):
                key[wanted.title] = wanted.definition
                continue
            key[re.sub(r"@\d+$", "@k", wanted.metric.title)] = wanted.metric.definition
            if group := self._heading(column).group.removeprefix(f"{column.dataset}: ").removesuffix(column.dataset):
                key[group] = wanted.slice.definition
        return key

    def _usual_label(self) -> str:
        definition, parts = self.definition, []
        for title, results in self.datasets.items():
            options = results.split.options
            parts += [title, options.split if options.split != "default" else "", str(options.test_sample or "")]
            parts.append(results.board if results.is_sweep else "")
        if definition.name:
            parts.append(definition.name)
        else:
            metrics = [self.measures[0].metric.name] if definition.table == "slices" else []
            columns = [one.wanted.name.removeprefix("all/") for one in self.columns] if definition.columns else []
            parts += [
                "ablation" if definition.ablation else definition.table or "",
                *metrics,
                *dict.fromkeys(columns),
                definition.reference or "",
            ]
            parts += [f"with-{name}" for name in definition.with_inputs]
            parts += [f"no-{name}" for name in definition.without_inputs]
        return label_of(*parts)
