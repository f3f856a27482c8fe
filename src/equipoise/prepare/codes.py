"""Columns that hold a list of codes in each row, read straight into a sparse matrix."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from equipoise.core.codes import Codes
from equipoise.errors import InputError, quoted
from equipoise.numerics.arrays import Ints
from equipoise.spec import limits
from equipoise.spec.names import fold, tidy
from equipoise.tables.labels import label
from equipoise.tables.values import TypedTable

# A code is used if at least this share of the units, and this many, hold it and as many lack it.
_MIN_SHARE, _MIN_HOLDERS = 0.001, 10
_SEPARATORS = ";|,\xa0[]{}'\""  # The brackets and quotes are those of a list saved as text.
_POSSIBLE_SEPARATORS = re.compile(r"[/\\+&:~^#*_-]")  # These may also occur inside a code.
# These spell an empty list. The others in numbers.MISSING, such as "-" or "none", may be codes.
_EMPTY_CELLS = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>")


def read_codes(table: TypedTable, names: Iterable[str], row: Ints) -> Codes:
    """Read the common codes of these columns. `row` is each unit's position in the table."""
    matrices, columns, labels = [], [], []
    min_holders = max(_MIN_SHARE * len(row), _MIN_HOLDERS)
    for name in names:
        holders, codes = _holders(_as_lists(table.raw(name).take(row), name))
        if holders.nnz <= len(row):
            _refuse_unknown_separator(codes, name)
        counts = np.diff(holders.indptr)
        markers = {"", *(fold(label(marker)) for marker in table.markers(name))}
        is_code = np.array([fold(code) not in markers for code in codes], dtype=bool)
        used = np.flatnonzero(
            is_code & (counts >= min_holders) & (counts <= len(row) - min_holders)
        )
        if not len(used):
            raise InputError(
                f"In {quoted(name)}, no code is held by {min_holders:,.0f} rows and lacked by as "
                "many. Codes are separated by semicolons, commas, bars or spaces."
            )
        matrices.append(holders[used])
        columns += [name] * len(used)
        labels += [codes[position] for position in used]
    limits.enforce(len(labels), limits.CODES, "codes")
    matrix = vstack(matrices, format="csr")
    return Codes(
        columns, labels, matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), len(row)
    )


def _as_lists(column: pd.Series, name: str) -> pa.Array:
    # In a sheet, each cell may have a type of its own.
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = column.map(_cell_as_list, na_action="ignore")
    refusal = InputError(f"The column {quoted(name)} must hold lists of codes, or text.")
    try:
        cells = pa.table({name: column})[0].combine_chunks()
        if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
            if pa.types.is_nested(cells.type.value_type):
                raise refusal
            return cells
        text = pc.cast(cells, pa.large_string())
    except pa.ArrowException:
        raise refusal from None
    text = pc.if_else(pc.is_in(text, pa.array(_EMPTY_CELLS, text.type)), None, text)
    for separator in _SEPARATORS:
        # Searching is quicker than copying.
        if pc.any(pc.match_substring(text, separator)).as_py():
            text = pc.replace_substring(text, separator, " ")
    return pc.ascii_split_whitespace(text)


def _cell_as_list(cell: object) -> list[str]:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return [code if isinstance(code, str) else label(code) for code in cell if code is not None]
    if isinstance(cell, str):
        return re.split(f"[{re.escape(_SEPARATORS)}\\s]+", cell)
    return [label(cell)]


def _spelling(code: object) -> str:
    if code is None:
        return ""
    return tidy(code) if isinstance(code, str) else label(code)


def _holders(lists: pa.Array) -> tuple[csr_array, list[str]]:
    """Return a matrix of codes by units, and the sorted codes. Letter case does not count."""
    encoded = pc.dictionary_encode(pc.list_flatten(lists), null_encoding="encode")
    spellings = list(map(_spelling, encoded.dictionary.to_pylist()))
    first_spelling = {fold(code): code for code in sorted(spellings, reverse=True)}
    position = {key: number for number, key in enumerate(sorted(first_spelling))}
    position_of_spelling = np.array([position[fold(code)] for code in spellings], dtype=np.int32)
    indices = position_of_spelling[encoded.indices.to_numpy()]
    starts = np.r_[0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())]
    ones, shape = np.ones(len(indices), dtype=bool), (len(lists), len(position))
    holders = csr_array((ones, indices, starts), shape=shape).T.tocsr()
    holders.sum_duplicates()
    return holders, [first_spelling[key] for key in position]


def _refuse_unknown_separator(codes: list[str], column: str) -> None:
    """Refuse lists such as E11/I10, which would pass for rare codes and go unadjusted."""
    known = set(codes)
    joined = [
        code
        for code in codes
        if _POSSIBLE_SEPARATORS.search(code) and known.issuperset(_POSSIBLE_SEPARATORS.split(code))
    ]
    if len(joined) >= _MIN_HOLDERS:
        raise InputError(
            f"In {quoted(column)}, cells such as {quoted(joined[0])} seem to hold several codes. "
            "Separate them by semicolons, commas, bars or spaces."
        )
