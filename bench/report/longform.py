"""Records as CSV or JSON."""

import csv
import io
import json
from typing import Any

LONG_FORMATS = ("csv", "json")


def csv_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def _column_of(record: dict[str, Any]) -> tuple[Any, ...]:
    return record.get("split"), record.get("slice"), record.get("metric")


def to_csv(records: list[dict[str, Any]]) -> str:
    """Nested tests are left to JSON, except the one against the reference row or else the column's best."""
    best = {_column_of(record): record["model"] for record in records if record.get("best")}
    flat = []
    for record in records:
        row = {key: value for key, value in record.items() if not isinstance(value, dict)}
        if isinstance(record.get("versus"), dict):
            kind, rival = ("reference", record["reference"]) if "reference" in record else ("best", None)
            test = record["versus"].get(rival or best.get(_column_of(record)), {})
            row |= {f"versus_{kind}_{key}": value for key, value in test.items()}
        flat.append({key: csv_cell(value) for key, value in row.items()})
    writer = csv.DictWriter(output := io.StringIO(), list({key: 0 for row in flat for key in row}), lineterminator="\n")
    writer.writeheader()
    writer.writerows(flat)
    return output.getvalue()


def render_records(records: list[dict[str, Any]], format: str) -> str:
    return to_csv(records) if format == "csv" else "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"
