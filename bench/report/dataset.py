"""The paper's Table 1."""

from bench.data.stats import Statistics
from bench.report.captions import data_name
from bench.report.grid import Cell, Heading, Line, Table, label_of

_COLUMNS = {
    "users": ("Users", 0),
    "news": ("News", 0),
    "impressions": ("Impressions", 0),
    "candidates": ("Candidates", 0),
    "clicks": ("Clicks", 0),
    "history_length": ("History", 2),
    "click_rate": ("Click rate", 4),
    "title_words": ("Title words", 2),
    "categories": ("Categories", 0),
}


def statistics_table(name: str, synthetic: bool, parts: dict[str, Statistics]) -> Table:
    caption = (
        f"{data_name(name, synthetic)}. News are the articles in a history or impression. History is the mean per "
        "impression, and the click rate is clicks per candidate."
    )
    lines = [
        Line(part, [Cell(row[key], digits) for key, (_, digits) in _COLUMNS.items()]) for part, row in parts.items()
    ]
    records = [
        {"data": name, "synthetic": synthetic, "part": part, "statistic": key, "value": value}
        for part, row in parts.items()
        for key, value in row.items()
    ]
    headings = [Heading(title) for title, _ in _COLUMNS.values()]
    return Table("data", "Data", caption, headings, lines, records=records, corner="Part", label=label_of(name, "data"))
