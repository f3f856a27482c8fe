"""A column as an expression means it: the same values whatever the file's format and spelling."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from equipoise.errors import InputError, listing, quoted
from equipoise.spec.expressions import Use
from equipoise.spec.names import fold
from equipoise.tables import dates, labels, numbers
from equipoise.tables.values import Interpreter

_MOST_LABELS = 1_000  # among a sample; a column with more is free text, and is only trimmed


def operand(reader: Interpreter, name: str, use: Use) -> pa.Array:
    """What it is compared with decides between a code and its label, and a number and its text."""
    column, named = reader.column(name), reader.table.labels.get(name)
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column)).infer_objects()
    if column.isna().all():
        return pa.nulls(len(column))
    labelled = bool(named and column.dropna().isin(list(named)).all())
    if use.as_text and use.ordered and (labelled or (ordered and numbers.is_text(column))):
        raise InputError(
            f"The labels of {quoted(name)} would be compared by their spelling. List them with IN."
        )
    if named and (use.as_text or (labelled and not use.as_number)):
        known = {fold(text) for text in (*named.values(), *reader.grouping(name).categories)}
        for text in (text for text in use.texts if fold(text) not in known):
            held = listing(map(quoted, named.values()))
            raise InputError(f"{quoted(name)} has the labels {held}, not {quoted(text)}.")
        return _labels(reader, name, use)
    if column.dtype.kind in "biu" and not reader.codes(name):
        return pa.array(
            column, pa.bool_() if column.dtype.kind == "b" else pa.int64(), from_pandas=True
        )
    if numbers.is_text(column):
        some = numbers.without_missing(numbers.sample(column)).dropna()
        amounts = use.as_number or not (reader.table.typed or numbers.zero_padded(some).any())
        amounts = amounts and (use.ordered or not use.as_text) and numbers.mostly_numbers(some)
        if not len(some) and not use.as_text:
            return (
                pa.nulls(len(column))
                if numbers.without_missing(column).isna().all()
                else _trimmed(column)
            )
        if not (amounts or dates.mostly_dates(some)):
            plain = some.nunique() > _MOST_LABELS or (use.as_text and numbers.mostly_numbers(some))
            return _trimmed(column) if plain else _labels(reader, name, use)
    return _amounts(reader, name)


def respelt(column: pa.Array, texts: tuple[str, ...]) -> pa.Array:
    """Labels as the expression spells them."""
    if not texts or "string" not in str(column.type):
        return column
    coded = pc.dictionary_encode(column)
    levels = coded.dictionary.to_pylist()
    wanted = {labels.gist(text): text for text in texts if text not in levels}
    return (
        pa.array([wanted.get(labels.gist(at), at) for at in levels], column.type).take(
            coded.indices
        )
        if wanted
        else column
    )


def _trimmed(column: pd.Series) -> pa.Array:
    text = column.str.strip()
    return pa.array(
        text.mask(text.isin(["", "NA"])).to_numpy(dtype=object, na_value=None), pa.large_string()
    )


def _labels(reader: Interpreter, name: str, use: Use) -> pa.Array:
    values = reader.grouping(name)
    levels, codes = list(values.categories), pa.array(values.codes, mask=values.codes < 0)
    if not use.as_text and (yes := labels.plain_yes(levels)):
        return pa.array([level == yes for level in levels]).take(codes)
    return pa.array(levels, pa.large_string()).take(codes)


def _amounts(reader: Interpreter, name: str) -> pa.Array:
    values = reader.amounts(name)
    known, stored = values[~np.isnan(values)], pa.array(values, from_pandas=True)
    whole = bool((known == np.round(known)).all() and np.abs(known).max(initial=0) < 2**53)
    if name in reader.dated and whole:
        return stored.cast(pa.int32()).cast(pa.date32())
    if name in reader.dated:
        return pc.round(pc.multiply(stored, 86_400_000)).cast(pa.int64()).cast(pa.timestamp("ms"))
    if whole:
        return stored.cast(pa.int64())
    if np.abs(known).max() < 1e38 and (known == known.astype(np.float32)).all():
        # Stata's float holds 6.1 as 6.0999999, which would fail `>= 6.1`.
        return stored.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    return stored
