"""What a sheet's values do not show: hidden rows, merged cells and uncalculated formulas."""

import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from openpyxl.utils import column_index_from_string, range_boundaries

from equipoise.errors import InputError, listing, quoted

# These patterns search a sheet's XML, since openpyxl would have to hold every cell in memory.
_HIDDEN_ROW = re.compile(rb"<(?:\w+:)?row\s([^>]*\bhidden=.(?:1|true)\b[^>]*)>")
_MERGED_RANGE = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=.([A-Z]+\d+:[A-Z]+\d+)")
_FORMULA_TAG = re.compile(rb"f(?<=[<:]f)[ >]")
_FORMULA_CELL = re.compile(  # captures the cell's attributes and its saved value
    rb"<(?:\w+:)?c\s([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)"
    rb"\s*(?:<(?:\w+:)?v>([^<]*))?"
)
_ROW_NUMBER = re.compile(rb"row\s[^>]*?\br=.(\d+)")
_ERROR_OR_ISO_DATE = re.compile(rb" t=.[ed][\"']")
_LONG_NUMBER = re.compile(rb"v>-?\d{16,}<")
_REFERENCE = re.compile(rb"\br=.(?P<column>[A-Z]*)(?P<row>\d+)")


@dataclass(frozen=True)
class SheetLayout:
    """Rows and columns count from 1, as on the screen."""

    hidden_rows: set[int]
    merged_ranges: list[tuple[int, int, int, int]]  # left, top, right and bottom
    uncalculated_columns: set[int] = field(default_factory=set)
    suits_calamine: bool = False

    @classmethod
    def of_xlsx(cls, path: Path, sheet_member: str, header_row: int) -> "SheetLayout":
        with zipfile.ZipFile(path) as archive:
            xml = archive.read(sheet_member)
            recalculates = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        # The plain searches are much quicker than the patterns, and mostly spare them.
        hidden = _HIDDEN_ROW.findall(xml) if b"hidden=" in xml else []
        merged = _MERGED_RANGE.findall(xml) if b"mergeCell" in xml else []
        return cls(
            {int(reference["row"]) for reference in map(_REFERENCE.search, hidden) if reference},
            [range_boundaries(cells.decode()) for cells in merged],
            _uncalculated_columns(xml, header_row, recalculates),
            _suits_calamine(xml),
        )

    @classmethod
    def of_xls(cls, sheet: Any) -> "SheetLayout":
        hidden = {row + 1 for row, style in sheet.rowinfo_map.items() if style.hidden}
        merged = [(left + 1, top + 1, right, end) for top, end, left, right in sheet.merged_cells]
        return cls(hidden, merged)

    def check(self, data_rows: list[int], used_columns: dict[str, int]) -> None:
        """Refuse hidden data rows, and merged cells or uncalculated formulas in a used column."""
        if hidden := sorted(self.hidden_rows.intersection(data_rows)):
            raise InputError(
                f"The sheet has hidden or filtered rows ({listing(hidden, 5)}), so it is unclear "
                "which belong in the study. Unhide them, or copy the visible ones to a new sheet."
            )
        for name, column in used_columns.items():
            if column in self.uncalculated_columns:
                raise InputError(
                    f"The column {quoted(name)} has formulas whose values were never saved. Open "
                    "the workbook in Excel or LibreOffice, recalculate it, and save it."
                )
            for left, top, right, bottom in self.merged_ranges:
                among_data = bool(data_rows) and bottom >= data_rows[0] and top <= data_rows[-1]
                if among_data and left <= column <= right:
                    raise InputError(
                        f"The column {quoted(name)} has merged cells in row {top} of the sheet. "
                        "Unmerge them, and give each row its value."
                    )


def _uncalculated_columns(xml: bytes, header_row: int, recalculates: bool) -> set[int]:
    """Find the columns whose formulas have no saved values.

    A library that cannot calculate saves nothing, or saves 0 and has Excel recalculate on opening.
    """
    if not _FORMULA_TAG.search(xml):
        return set()
    saved_values = defaultdict(set)
    for attributes, value in _FORMULA_CELL.findall(xml):
        reference = _REFERENCE.search(attributes)
        if reference and int(reference["row"]) > header_row:
            is_empty_text = b'"str"' in attributes and not value
            column = column_index_from_string(reference["column"].decode())
            saved_values[column].add(b" " if is_empty_text else value)
    return {
        column
        for column, values in saved_values.items()
        if b"" in values or (recalculates and values == {b"0"})
    }


def _suits_calamine(xml: bytes) -> bool:
    """Tell whether calamine would read the sheet faithfully, and in little memory.

    It takes an error for an empty cell, rounds long numbers, and allocates every cell up to the
    farthest. So no column may lie so far right that there are over two cells to a byte of XML.
    """
    affordable_width = 2 * len(xml) / max(map(int, _ROW_NUMBER.findall(xml)), default=1)
    widths_by_letters = (0, 26, 702, 16_384)  # For example, two letters name up to 702 columns.
    too_many_letters = sum(affordable_width >= width for width in widths_by_letters)
    distant_cell = re.compile(rb" r=.[A-Z]{%d}" % too_many_letters)
    return not any(cell.search(xml) for cell in (distant_cell, _ERROR_OR_ISO_DATE, _LONG_NUMBER))
