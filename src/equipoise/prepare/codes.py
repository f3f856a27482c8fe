"""Columns that hold a list of codes in each row, read straight into a sparse matrix."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, vstack

from equipoise.core.codes import Codes
from equipoise.errors import InputError, quoted
from equipoise.numerics.arrays import Floats, Ints
from equipoise.spec import limits
from equipoise.spec.names import fold, tidy
from equipoise.tables.labels import label
from equipoise.tables.values import Interpreter

_RAREST, _FEWEST = 0.001, 10  # a code counts if this share of the units hold it, and this many
_MARKS = ";|,\xa0[]{}'\""  # between codes; brackets and quotes are those of a list saved as text
_JOINS = re.compile(r"[/\\+&:~^#*_-]")  # may part codes, or be inside one
_NO_CODES = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>")  # as a whole cell
_COPIES = 0.95  # a correlation


def read_codes(reader: Interpreter, row: Ints) -> Codes:
    """`row` is each unit's position in the table. An empty cell is a unit without codes."""
    parts, columns, labels, fewest = [], [], [], max(_RAREST * len(row), _FEWEST)
    for name in reader.data.codes:
        held, names = _holders(_lists(reader.table.columns[name].take(row), name))
        if held.nnz <= len(row):
            _refuse_joined(names, name)
        counts, left_out = np.diff(held.indptr), {fold(label(code)) for code in reader.codes(name)}
        wanted = np.array([fold(code) not in left_out and bool(code) for code in names], dtype=bool)
        kept = np.flatnonzero(wanted & (counts >= fewest) & (counts <= len(row) - fewest))
        if not len(kept):
            raise InputError(
                f"In {quoted(name)}, no code is held by {fewest:,.0f} rows and lacked by as many. "
                "Codes are parted by semicolons, commas, bars or spaces."
            )
        parts.append(held[kept])
        columns += [name] * len(kept)
        labels += [names[at] for at in kept]
    limits.enforce(len(labels), limits.CODES, "codes")
    whole = vstack(parts, format="csr")
    return Codes(
        columns, labels, whole.indptr.astype(np.int64), whole.indices.astype(np.int32), len(row)
    )


def _lists(column: pd.Series, name: str) -> pa.Array:
    if column.dtype == object:  # where each cell has a type of its own, as in a sheet
        plain = pd.api.types.infer_dtype(column) == "string"
        column = column if plain else column.map(_as_list, na_action="ignore")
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
    text = pc.if_else(pc.is_in(text, pa.array(_NO_CODES, text.type)), None, text)
    for mark in _MARKS:
        text = (
            pc.replace_substring(text, mark, " ")
            if pc.any(pc.match_substring(text, mark)).as_py()
            else text
        )
    return pc.ascii_split_whitespace(text)


def _as_list(cell: object) -> list[str]:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return [code if isinstance(code, str) else label(code) for code in cell if code is not None]
    return re.split(f"[{re.escape(_MARKS)}\\s]+", cell) if isinstance(cell, str) else [label(cell)]


def _holders(lists: pa.Array) -> tuple[csr_array, list[str]]:
    """A row for each code, in the order of their names. Letter case does not count."""
    coded = pc.dictionary_encode(pc.list_flatten(lists), null_encoding="encode")
    given = [
        "" if code is None else tidy(code) if isinstance(code, str) else label(code)
        for code in coded.dictionary.to_pylist()
    ]
    spelt = {fold(code): code for code in sorted(given, reverse=True)}
    places = {key: at for at, key in enumerate(sorted(spelt))}
    codes = np.array([places[fold(code)] for code in given], dtype=np.int32)[
        coded.indices.to_numpy()
    ]
    starts = np.r_[0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())]
    held = csr_array(
        (np.ones(len(codes), dtype=bool), codes, starts), shape=(len(lists), len(places))
    ).T.tocsr()
    held.sum_duplicates()
    return held, [spelt[key] for key in places]


def _refuse_joined(codes: list[str], column: str) -> None:
    """Lists with an unknown separator would pass for rare codes, and go unadjusted."""
    alone = set(codes)
    joined = [
        code for code in codes if _JOINS.search(code) and alone.issuperset(_JOINS.split(code))
    ]
    if len(joined) >= _FEWEST:
        raise InputError(
            f"In {quoted(column)}, cells such as {quoted(joined[0])} seem to hold several codes. "
            "Part them by semicolons, commas, bars or spaces."
        )


def refuse_copies(codes: Codes, values: Floats, what: str) -> None:
    """A code that was recorded with the treatment, or with the outcome, is no confounder."""
    shares, centred = np.diff(codes.starts) / codes.size, values - values.mean()
    alike = np.abs(codes.matrix() @ centred) / np.sqrt(
        codes.size * shares * (1 - shares) * (centred @ centred or 1)
    )
    if alike.max() > _COPIES:
        column, code = codes.columns[alike.argmax()], codes.labels[alike.argmax()]
        raise InputError(
            f"The code {quoted(code)} in {quoted(column)} nearly copies {what}. If it was not "
            "recorded before the treatment, leave it out by listing it in data.missing_values."
        )
