"""Excel workbooks: the one sheet that has the named columns."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import date, datetime, time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from equipoise.errors import EquipoiseError, InputError, listing, quoted
from equipoise.spec import limits
from equipoise.spec.model import Spec
from equipoise.spec.names import fold
from equipoise.tables.formats.archives import check_workbook
from equipoise.tables.formats.unseen import Unseen
from equipoise.tables.table import ROWS_ABOVE_HEADER, Table, header_row, locate

# A sheet's rows from the top, given how many columns are wanted (None: all).
Rows = Callable[[int | None], Iterator[Sequence[Any]]]
# Of a sheet, given where its header is and how wide: all its rows, and what they do not show.
Body = Callable[[str, int, int], tuple[Iterable[Sequence[Any]], Unseen]]


def read_excel(path: Path, spec: Spec) -> Table:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            return (
                _read_xls(path, spec) if path.suffix.lower() == ".xls" else _read_xlsx(path, spec)
            )
    except (EquipoiseError, MemoryError):
        raise
    except Exception as error:  # the readers have no common type for a damaged file
        raise InputError(
            f"{path.name} cannot be read as an Excel workbook: {str(error)[:200]}"
        ) from None


def _read_xlsx(path: Path, spec: Spec) -> Table:
    import openpyxl
    from python_calamine import CalamineWorkbook

    def rows(sheet: Any, width: int | None) -> Iterator[Sequence[Any]]:
        sheet.reset_dimensions()  # programs misstate them
        return sheet.iter_rows(max_col=width, values_only=True)

    def body(name: str, top: int, width: int) -> tuple[Iterable[Sequence[Any]], Unseen]:
        """calamine is ten times as fast, but takes an error as empty, and lays out every cell."""
        unseen = Unseen.of_xlsx(path, book[name]._worksheet_path, top)
        if not unseen.plain:
            return rows(book[name], width), unseen
        with path.open("rb") as again, CalamineWorkbook.from_filelike(again) as quick:
            return quick.get_sheet_by_name(name).to_python(skip_empty_area=False), unseen

    check_workbook(path)
    with (
        path.open("rb") as file,
        closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        sheets = {sheet.title: partial(rows, sheet) for sheet in book.worksheets}
        return _read_sheet(sheets, body, spec)


def _read_xls(path: Path, spec: Spec) -> Table:
    import xlrd

    def rows(name: str, width: int | None) -> Iterator[Sequence[Any]]:
        return book.parse(name, header=None, dtype=object, na_filter=False).itertuples(index=False)

    with pd.ExcelFile(xlrd.open_workbook(path, verbosity=0, formatting_info=True)) as book:
        sheets = {name: partial(rows, name) for name in book.sheet_names}
        return _read_sheet(
            sheets, lambda name, *_: (rows(name, None), Unseen.of_xls(book.book[name])), spec
        )


def _read_sheet(sheets: Mapping[str, Rows], body: Body, spec: Spec) -> Table:
    if spec.data.sheet:
        asked = {name: rows for name, rows in sheets.items() if fold(name) == fold(spec.data.sheet)}
        if not asked:
            raise InputError(
                f"data.sheet is {quoted(spec.data.sheet)}, but the sheets are "
                f"{listing(map(quoted, sheets))}."
            )
        sheets = asked
    heads = {}
    for name, rows in sheets.items():
        first = islice(rows(None), ROWS_ABOVE_HEADER + 1)
        heads[name] = [["" if cell is None else cell for cell in row] for row in first]
    found = {name: header_row(head, spec) for name, head in heads.items() if head}
    if not found:
        raise InputError("The workbook is empty.")
    best = max(found, key=lambda name: found[name][0])
    header = heads[best][found[best][1]]
    positions = locate(header, spec)
    if len(rivals := [name for name in found if found[name][0] == found[best][0]]) > 1:
        raise InputError(
            f"The sheets {listing(map(quoted, rivals))} all have these columns. Set data.sheet to "
            "one."
        )
    top, kept = found[best][1] + 1, {}
    every, unseen = body(best, top, len(header))
    for count, row in enumerate(islice(every, top, None)):
        advice = "Save it as CSV or Parquet."
        limits.enforce(count * len(header), limits.WORKBOOK_CELLS, "cells in the sheet", advice)
        if any(cell is not None and str(cell).strip() for cell in row[: len(header)]):
            kept[top + count + 1] = row
    unseen.refuse(list(kept), {name: at + 1 for name, at in positions.items()})
    columns = {
        name: _column(name, [row[at] for row in kept.values()]) for name, at in positions.items()
    }
    return Table(columns, typed=False)


def _column(name: str, values: list[Any]) -> pd.Series:
    kinds = set(map(type, values))
    if kinds == {float}:
        return pd.Series(values, dtype="float64")
    # A cell holds any number as a float, and a whole one may be a code or an id beside text.
    values = [
        None
        if value == ""
        else int(value)
        if isinstance(value, float) and value.is_integer() and abs(value) < 1e15
        else value
        for value in values
    ]
    # Excel turns 01/02/2024 into a date, perhaps the wrong one, and leaves 13/02/2024 as text.
    if kinds & {date, datetime}:
        values = [datetime.combine(at, time()) if type(at) is date else at for at in values]
        for row, value in enumerate(values, start=1):
            if isinstance(value, str) and value.strip()[:1].isdigit():
                raise InputError(
                    f"The column {quoted(name)} has date cells, but text in data row {row} "
                    f"({quoted(value)}). Excel may have swapped the day and month of the others. "
                    "Import the column again."
                )
    return pd.Series(values, dtype=object)
