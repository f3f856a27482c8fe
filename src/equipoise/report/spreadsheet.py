"""Tables as CSV that a spreadsheet cannot mistake for formulas."""

import csv
import io
import math
from collections.abc import Mapping, Sequence


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    header = list(rows[0]) if rows else []
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row.values()) for row in rows)
    return output.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:z.10g}"
    if isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return value
