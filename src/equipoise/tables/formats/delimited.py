"""CSV and its kin. Every cell is read as text; `values` decides what it means."""

import csv
import io
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from equipoise.errors import InputError, quoted
from equipoise.numerics import memory
from equipoise.numerics.scratch import Scratch, writing
from equipoise.numerics.stored import Columns
from equipoise.spec import limits
from equipoise.spec.model import Spec
from equipoise.tables.formats.text import Opener, as_utf8
from equipoise.tables.table import ROWS_ABOVE_HEADER, Table, admit, header_row, locate, on_demand

_HEAD_BYTES = 4 * 2**20


def read_delimited(opener: Opener, spec: Spec) -> Table:
    text = as_utf8(opener, spec.data.encoding)
    head = text.file.read(_HEAD_BYTES)
    if head[:1_000].count(0) > 20:
        raise InputError(
            "The file is not a text table. Save it as CSV, Parquet, Excel, Stata, SPSS or SAS, "
            "under that format's usual ending."
        )
    separator, header, start = _find_header(head.decode(errors="ignore"), spec)
    positions = locate(header, spec)
    admit(max(text.lines - head.count(b"\n", 0, start), 0), len(positions), spec)
    text.file.seek(start)
    if not (body := text.file.read(_HEAD_BYTES)).strip():
        raise InputError("The table has a header but no rows.")
    # Some programs end each row, but not the header, with a separator.
    width = len(header)
    with suppress(csv.Error):  # a cell too long for this reader; Arrow takes it
        first: list[str] = next(
            filter(None, _rows(body.decode(errors="ignore"), separator)),
            [],
        )
        width += len(first) == len(header) + 1 and not first[-1].strip()
    # R quotes its names and labels, and leaves a missing value's NA bare.
    bare = ["NA"] if all(f'"{name}"'.encode() in head[:start] for name in header) else []
    wanted = sorted(set(positions.values()))
    text.file.seek(start)
    batches = _read_body(text.file, separator, width, len(header), wanted, bare)
    # A cell takes about twice the memory as text.
    if not memory.partitioned(text.lines, 2 * len(wanted)):
        kept = pa.Table.from_batches(batches)
        columns = {name: kept[str(position)].to_pandas() for name, position in positions.items()}
        return Table(columns, typed=False, separator=separator, notes=text.notes)
    lazy = _by_column(batches, positions)
    return Table(lazy, typed=False, separator=separator, notes=text.notes)


def _by_column(batches: Iterator[pa.RecordBatch], positions: dict[str, int]) -> Columns[pd.Series]:
    """Through a Parquet file. Arrow's own format would load every column to give one."""
    schema = pa.schema(dict.fromkeys(map(str, sorted({*positions.values()})), pa.large_string()))
    path = os.fspath(scratch := Scratch())
    plain = {"use_dictionary": False, "write_statistics": False}
    with writing(scratch), pq.ParquetWriter(path, schema, **plain) as writer:
        while group := list(islice(batches, 4)):
            writer.write_table(pa.Table.from_batches(group))
    about = pq.read_metadata(path)

    def read(names: tuple[str, ...]) -> dict[str, pd.Series]:
        with pq.ParquetFile(os.fspath(scratch), metadata=about) as file:
            return {name: file.read([str(positions[name])])[0].to_pandas() for name in names}

    return on_demand(read, [(name,) for name in positions])


def _rows(head: str, separator: str) -> Any:
    return csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)


def _find_header(head: str, spec: Spec) -> tuple[str, list[str], int]:
    """The separator and row that show most of the named columns, and where the data start."""
    candidates = []
    for separator in ",;\t|":
        reader, rows, ends = _rows(head, separator), [], []
        try:
            for row in islice(reader, ROWS_ABOVE_HEADER + 1):
                rows.append(row)
                ends.append(reader.line_num)
        except csv.Error:
            pass  # under the wrong separator, a quote can open a field that never ends
        if rows:
            score, at = header_row(rows, spec)
            candidates.append(((score, len(rows[at])), separator, rows[at], ends[at]))
    if not candidates:
        raise InputError("The file does not look like a table: its first line has no end.")
    _, separator, header, lines = max(candidates, key=lambda candidate: candidate[0])
    return separator, header, len("".join(islice(io.StringIO(head, newline=""), lines)).encode())


def _read_body(
    body: pa.NativeFile, separator: str, width: int, named: int, wanted: list[int], nulls: list[str]
) -> Iterator[pa.RecordBatch]:
    names = [str(position) for position in range(width)]
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f'{separator} \t\x1a"'):
            return "skip"
        ragged.append(row)
        return "error"

    rows = 0
    try:
        for batch in pyarrow.csv.open_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_HEAD_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=nulls,
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        ):
            _refuse_lost_cells(batch, separator, named, rows)
            yield (filled := _filled_rows(batch, wanted))
            rows += len(filled)
            limits.enforce(rows, limits.ROWS, "rows")
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(
                f"The file is not a table; look for a quote that is never closed. ({error})"
            ) from None
        row = ragged[0]
        raise InputError(
            f"Data row {row.number} has {row.actual_columns} fields, but the header has {named}. "
            "Look for a note or a total below the table, a stray quote, or an unquoted "
            f"{quoted(separator)} in a value."
        ) from None
    if not rows:
        raise InputError("The table has a header but no rows.")


def _refuse_lost_cells(batch: pa.RecordBatch, separator: str, named: int, before: int) -> None:
    """Refuse a value beyond the header, and a quote that has swallowed the rows after it."""
    for position, column in enumerate(batch.columns):
        if position >= named:
            lost = pc.not_equal(pc.utf8_trim_whitespace(column), "")
            cause = "a value beyond the header's last column"
        elif (pc.max(pc.binary_length(column)).as_py() or 0) >= 2 * named:
            cell = f"[^\\{separator}\r\n]*"
            whole_row = f"[\r\n]({cell}\\{separator}){{{min(named - 1, 500)}}}{cell}[\r\n]"
            lost = pc.match_substring_regex(column, whole_row)
            cause = "a quote that takes in the rows after it"
        else:
            continue
        if pc.any(lost).as_py():
            raise InputError(f"Data row {before + pc.index(lost, True).as_py() + 1} has {cause}.")


def _filled_rows(batch: pa.RecordBatch, wanted: list[int]) -> pa.RecordBatch:
    empty = pa.scalar(True)
    for column in batch.columns:
        empty = pc.and_(empty, pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(False))
        if not pc.any(empty).as_py():
            return batch.select(wanted)
    return batch.select(wanted).filter(pc.invert(empty))
