"""A publisher's log and list of articles, from cells to checked columns."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.articles import FIELDS, Articles, find
from bench.data.ragged import pair_keys
from bench.data.readers.assemble import catalogue
from bench.data.readers.cells import Cells, Coded, as_text, is_list
from bench.data.readers.refusal import Where, refuse
from bench.data.readers.times import Clock

_ANSWERS = pa.array(["0", "1", "false", "true", "no", "yes", "f", "t", "n", "y"])
_NOBODY = pa.array(["NULL", "null", r"\N", "NaN", "nan", "None", "NA", "N/A", "#N/A", "<NA>"])


@dataclass(frozen=True)
class LogRows:
    """One entry per article that was shown or clicked."""

    users: Coded
    times: np.ndarray
    articles: Coded
    impressions: Coded | None
    labels: np.ndarray | None
    where: Where

    @staticmethod
    def of(cells: Cells, clock: Clock) -> "LogRows":
        labels = _labels(cells) if "clicked" in cells else None
        has_non_clicks = labels is not None and not labels.all()
        users, moments = cells.coded_ids("user_id", may_be_empty=True), Coded.of(cells["time"])
        return LogRows(
            users.changed(lambda ids: pc.if_else(pc.is_in(ids, _NOBODY), "", ids)),
            clock.seconds(moments.values, moments.first_place(cells.where))[moments.codes],
            cells.coded_ids("article_id", may_be_empty=not has_non_clicks),
            cells.coded_ids("impression_id", not has_non_clicks) if "impression_id" in cells else None,
            labels,
            cells.where,
        )

    def __len__(self) -> int:
        return len(self.times)

    @property
    def has_non_clicks(self) -> bool:
        return self.labels is not None and not self.labels.all()

    @property
    def moments(self) -> np.ndarray:
        """A number for each row's reader and second."""
        return pair_keys(self.users.codes, self.times - self.times.min())

    def take(self, rows: np.ndarray) -> "LogRows":
        def taken(column: Coded) -> Coded:
            return replace(column, codes=column.codes[rows])

        where = self.where
        return LogRows(
            taken(self.users),
            self.times[rows],
            taken(self.articles),
            self.impressions and taken(self.impressions),
            None if self.labels is None else self.labels[rows],
            lambda row: where(rows[row]),
        )

    def with_an_article(self) -> "LogRows":
        """Logs of page views also hold the front page and the like."""
        is_article = np.asarray(pc.not_equal(self.articles.values, ""))
        return self if is_article.all() else self.take(np.flatnonzero(is_article[self.articles.codes]))

    def article_rows(self, articles: Articles) -> np.ndarray:
        rows = find(self.articles.values, articles.ids)[self.articles.codes]
        refuse(
            rows < 0,
            self.where,
            lambda row: f"article {self.articles.at(row)} is not in the articles file.",
        )
        return rows


def _labels(cells: Cells) -> np.ndarray:
    coded = Coded.of(cells["clicked"])
    text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(coded.values)))
    answers = find(pc.replace_substring_regex(text, r"([.,]0+)?(e\+0+)?$", ""), _ANSWERS)
    refuse(
        answers < 0,
        coded.first_place(cells.where),
        lambda value: (
            f"clicked must be 0 or 1, not {text[value].as_py()[:40]!r}. If every row is a click, put "
            "clicks_only = true in a description."
        ),
    )
    return (answers % 2).astype(np.int8)[coded.codes]


def _fields(cells: Cells) -> dict[str, pa.Array]:
    """Of a list of categories, the first counts. Adressa writes `category|subcategory`."""
    fields = {name: cells.text(name) for name in FIELDS}
    for name in ("category", "subcategory"):
        if name in cells and is_list(cells[name]):
            fields[name] = pc.replace_substring_regex(cells.text(name, "\n"), "(?s)\n.*", "")
    if "subcategory" not in cells:
        fields["subcategory"] = fields["category"]
        fields["category"] = pc.replace_substring_regex(fields["category"], r"\|.*", "")
    return fields


def listed_articles(cells: Cells) -> Articles:
    return catalogue(pa.table({"id": cells.ids("article_id")} | _fields(cells)), cells.where, "Keep one row.")


def articles_in_log(cells: Cells, rows: LogRows) -> Articles:
    """A title may be edited later, so each article is as its earliest row with any text has it."""
    has_text = np.zeros(len(rows), bool)
    for name in (name for name in FIELDS if name in cells):
        coded = Coded.of(cells[name])
        has_text |= np.asarray(pc.not_equal(as_text(coded.values), ""))[coded.codes]
    if not has_text.any():
        return Articles.from_table(
            pa.table({"id": rows.articles.values.filter(pc.not_equal(rows.articles.values, ""))})
        )
    order = np.lexsort((rows.times, ~has_text))
    chosen = order[np.unique(rows.articles.codes[order], return_index=True)[1]]
    chosen = np.sort(chosen[np.asarray(pc.not_equal(rows.articles.take(chosen), ""))])
    return listed_articles(Cells(cells.table.take(chosen), lambda row: cells.where(chosen[row])))
