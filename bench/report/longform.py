"""Records as CSV or JSON."""

import csv
import io
import json
from typing import Any

LONG_FORMATS = ("csv", "json")


def _csv_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def to_csv(records: list[dict[str, Any]]) -> str:
    """Nested tests are left to JSON, except the one against the column's best row."""
    best = {(record["slice"], record["metric"]): record["model"] for record in records if record.get("best")}
    flat = []
    for record in records:
        row = {key: value for key, value in record.items() if not isinstance(value, dict)}
        if isinstance(record.get("versus"), dict):
            test = record["versus"].get(best.get((record["slice"], record["metric"])), {})
            row |= {f"versus_best_{key}": value for key, value in test.items()}
        flat.append({key: _csv_cell(value) for key, value in row.items()})
    writer = csv.DictWriter(output := io.StringIO(), list({key: 0 for row in flat for key in row}), lineterminator="\n")
    writer.writeheader()
    writer.writerows(flat)
    return output.getvalue()


def render_records(records: list[dict[str, Any]], format: str) -> str:
    return to_csv(records) if format == "csv" else "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"
