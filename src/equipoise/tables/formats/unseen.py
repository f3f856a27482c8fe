"""What a sheet holds that its cells' values do not show."""

import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from openpyxl.utils import column_index_from_string, range_boundaries

from equipoise.errors import InputError, listing, quoted

_HIDDEN = re.compile(rb"<(?:\w+:)?row\s([^>]*\bhidden=.(?:1|true)\b[^>]*)>")
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)")
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\s([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)"
    rb"\s*(?:<(?:\w+:)?v>([^<]*))?"
)
_ROW = re.compile(rb"row\s[^>]*?\br=.(\d+)")
_LOSSY = re.compile(rb" t=.[ed][\"']"), re.compile(rb"v>-?\d{16,}<")
_PLACE = re.compile(rb"\br=.([A-Z]*)(\d+)")


@dataclass
class Unseen:
    """Rows and columns count from 1, as on the screen."""

    hidden: set[int] = field(default_factory=set)
    # Each range's left, top, right and bottom.
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    uncalculated: set[int] = field(default_factory=set)  # columns
    plain: bool = False  # no error cell, no number too long for a float, and no far-off cell

    @classmethod
    def of_xlsx(cls, path: Path, part: str, header: int) -> "Unseen":
        """openpyxl tells of these only if it holds every cell in memory."""
        with zipfile.ZipFile(path) as archive:
            sheet = archive.read(part)
            # Libraries that cannot calculate save 0 or nothing, and ask Excel to do it on opening.
            deferred = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        found, saved = cls(), dict[int, set[bytes]]()
        # calamine lays out every cell up to the farthest. Two letters name up to 702 columns.
        room = 2 * len(sheet) / max(map(int, _ROW.findall(sheet)), default=1)
        far = rb" r=.[A-Z]{%d}" % sum(room >= width for width in (0, 26, 702, 16_384))
        found.plain = not any(re.search(pattern, sheet) for pattern in (far, *_LOSSY))
        hidden = _HIDDEN.findall(sheet) if b"hidden=" in sheet else []
        found.hidden = {int(at[2]) for at in map(_PLACE.search, hidden) if at}
        merged = _MERGED.findall(sheet) if b"mergeCell" in sheet else []
        found.merged = [range_boundaries(cells.decode()) for cells in merged]
        for attributes, value in (
            _FORMULA.findall(sheet) if re.search(rb"f(?<=[<:]f)[ >]", sheet) else ()
        ):
            if (at := _PLACE.search(attributes)) and int(at[2]) > header:
                empty_text = b'"str"' in attributes and not value
                column = column_index_from_string(at[1].decode())
                saved.setdefault(column, set()).add(b" " if empty_text else value)
        found.uncalculated = {
            column for column, own in saved.items() if b"" in own or (deferred and own == {b"0"})
        }
        return found

    @classmethod
    def of_xls(cls, sheet: Any) -> "Unseen":
        hidden = {row + 1 for row, about in sheet.rowinfo_map.items() if about.hidden}
        merged = [(left + 1, top + 1, right, end) for top, end, left, right in sheet.merged_cells]
        return cls(hidden, merged)

    def refuse(self, rows: list[int], columns: dict[str, int]) -> None:
        """`rows` hold the data, and `columns` are in use."""
        if hidden := sorted(self.hidden.intersection(rows)):
            raise InputError(
                f"The sheet has hidden or filtered rows ({listing(hidden, 5)}), so it is unclear "
                "which belong in the study. Unhide them, or copy the visible ones to a new sheet."
            )
        for name, column in columns.items():
            if column in self.uncalculated:
                raise InputError(
                    f"The column {quoted(name)} has formulas whose values were never saved. Open "
                    "the workbook in Excel or LibreOffice, recalculate it, and save it."
                )
            for left, top, right, bottom in self.merged if rows else ():
                if left <= column <= right and bottom >= rows[0] and top <= rows[-1]:
                    raise InputError(
                        f"The column {quoted(name)} has merged cells in row {top} of the sheet. "
                        "Unmerge them, and give each row its value."
                    )
