"""Times in any usual spelling, as seconds since 1970. Day and month are never guessed."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data.readers.cells import as_text
from bench.data.readers.refusal import Where, refuse
from bench.data.readers.table_files import database
from bench.errors import BenchError

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_PLAUSIBLE = (10**8, 10**10)
"""From 1973 to 2286."""
_YEAR_LAST = r"^(\d\d?)[/.-](\d\d?)[/.-](\d{4})"
_TIDYING = {
    r"^(\d{4})[/.](\d\d?)[/.](\d\d?)": r"\1-\2-\3",
    r"^(\d{4})(\d\d)(\d\d)[T ]?(\d\d)(\d\d)(\d\d)": r"\1-\2-\3 \4:\5:\6",
    r"(:\d\d)[.,]\d+": r"\1",
    r"(\d) (?:UTC|GMT)? ?([+-]\d\d)": r"\1\2",
    r"^[A-Za-z]{3,9}day,? |^(Mon|Tue|Wed|Thu|Fri|Sat|Sun),? ": "",
    r",|[\s\x{202f}\x{a0}]+": " ",
    r" +": " ",
    r"(\d)([AaPp][Mm])$": r"\1 \2",
}
_WORDY_FORMATS = [
    day + clock + zone
    for day in ("%Y-%m-%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y", "%d/%b/%Y")
    for clock in (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ":%H:%M:%S", "")
    for zone in ("", "%z", " %Z")
]


def to_seconds(timestamps: pa.Array) -> np.ndarray:
    return timestamps.to_numpy(zero_copy_only=False).astype("datetime64[s]").astype(np.int64)


@dataclass(frozen=True)
class Clock:
    format: str | None = None
    """A pattern for `strptime`, or one of UNITS."""
    zone: str = "UTC"
    """Of the times that name none."""

    def seconds(self, column: pa.Array, where: Where) -> np.ndarray:
        kind = column.type
        if pa.types.is_timestamp(kind) and not column.null_count and (kind.tz or self.zone == "UTC"):
            return to_seconds(column)
        text = pc.utf8_trim_whitespace(as_text(column))
        refuse(pc.equal(text, ""), where, "the time is empty.")
        is_number = np.asarray(pc.match_substring_regex(text, NUMBER))
        is_compact = pc.all(pc.match_substring_regex(text, r"^(19|20)\d{12}$")).as_py()
        if self.format in UNITS or (not self.format and is_number[0] and not is_compact):
            refuse(~is_number, where, lambda row: self._unreadable(text, row))
            return self._counted(text, where)
        found = self._parsed(text, [self.format]) if self.format else self._spelled(text, where)
        refuse(~(found >= _PLAUSIBLE[0]), where, lambda row: self._unreadable(text, row))
        return found.astype(np.int64)

    def _unreadable(self, text: pa.Array, row: int) -> str:
        problem = f"cannot read the time {text[row].as_py()[:40]!r}"
        if self.format:
            return f"{problem} as {self.format}."
        return (
            f"{problem}. Write all times like 2024-03-13 15:27:42, or give a log's time_format in its description, "
            'as in time_format = "%d/%m/%y %H:%M".'
        )

    def _counted(self, text: pa.Array, where: Where) -> np.ndarray:
        refuse(
            pc.match_substring_regex(text, r"^\d(\.\d{0,8})?[eE]\+?(09|\d\d)$"),
            where,
            lambda row: f"the time {text[row]} was saved in scientific notation, which loses digits.",
        )
        numbers = text.cast(pa.float64()).to_numpy()
        if self.format:
            return (numbers // UNITS[self.format]).astype(np.int64)
        unit = max(size for size in UNITS.values() if size == 1 or numbers[0] / size >= _PLAUSIBLE[0])
        refuse(
            (numbers / unit < _PLAUSIBLE[0]) | (numbers / unit > _PLAUSIBLE[1]),
            where,
            lambda row: (
                f"the number {text[row]} is no Unix time like the others or of recent years. If it does count "
                'seconds, put time_format = "seconds" in a description. Otherwise write 2024-03-13 15:27:42.'
            ),
        )
        return (numbers // unit).astype(np.int64)

    def _spelled(self, text: pa.Array, where: Where) -> np.ndarray:
        tidy = text
        if not pc.all(pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d[ T][\d:]+Z?$")).as_py():
            for pattern, replacement in _TIDYING.items():
                tidy = pc.replace_substring_regex(tidy, pattern, replacement)
        parts = pc.extract_regex(tidy, r"^(?P<first>\d\d?)[/.-](?P<second>\d\d?)[/.-]\d{4}").drop_null()
        first, second = (parts.field(at).cast(pa.int8()).to_numpy() for at in (0, 1))
        if (first != second).any() and max(first.max(), second.max()) <= 12:
            raise BenchError(_in_doubt(text, where))
        order = r"\3-\2-\1" if first.max(initial=0) > 12 else r"\3-\1-\2"
        return self._parsed(pc.replace_substring_regex(tidy, _YEAR_LAST, order), _WORDY_FORMATS, iso=True)

    def _parsed(self, text: pa.Array, formats: list[str], iso: bool = False) -> np.ndarray:
        """NaN where no format fits."""
        import duckdb

        # The cast alone would take 13-03-24 for a day of the year 13, which then fails as implausible.
        attempts = ["try(text::timestamptz)"] if iso else []
        by_zone = [[one for one in formats if ("%z" in one.lower()) == zoned] for zoned in (False, True)]
        attempts += [f"try_strptime(text, ${at})::timestamptz" for at, some in enumerate(filter(None, by_zone), 1)]
        with database() as connection:
            try:
                connection.execute("set TimeZone = ?", [self.zone])
                connection.register("times", pa.table({"text": text}))
                query = f"select floor(epoch(coalesce({', '.join(attempts)}))) as seconds from times"
                found = connection.execute(query, list(filter(None, by_zone))).fetchnumpy()["seconds"]
            except duckdb.Error as error:
                raise BenchError(f"Check time_format and time_zone: {str(error).splitlines()[0]}") from None
        return np.ma.filled(found, np.nan)


def _in_doubt(text: pa.Array, where: Where) -> str:
    row = int(np.asarray(pc.match_substring_regex(text, _YEAR_LAST)).argmax())
    example = pa.array([text[row].as_py()])
    clocks = {r"\d+:\d+:\d+ [AaPp][Mm]": "%I:%M:%S %p", r"\d+:\d+ [AaPp][Mm]": "%I:%M %p", r"\d+:\d+:\d+": "%H:%M:%S"}
    for pattern, code in (clocks | {r"\d+:\d+": "%H:%M", r"%S\.\d+": "%S.%f", r"[+-]\d\d:?\d\d$": "%z"}).items():
        example = pc.replace_substring_regex(example, pattern, code)
    day_first, month_first = (
        pc.replace_substring_regex(example, r"^\d+(.)\d+(.)\d{4}", order)[0] for order in (r"%d\1%m\2%Y", r"%m\1%d\2%Y")
    )
    return (
        f"{where(row)}: day and month are in doubt in {text[row].as_py()[:40]!r}, since no day is above 12. Put "
        f'time_format = "{day_first}" or time_format = "{month_first}" in a description, and give that as --data.'
    )
