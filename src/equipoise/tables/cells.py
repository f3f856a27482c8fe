"""A column as its file stored it, with one type and with every missing value null."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from equipoise.errors import InputError, quoted, where
from equipoise.numerics.arrays import Floats
from equipoise.spec.names import fold
from equipoise.tables import dates, numbers
from equipoise.tables.labels import label

# A formula that failed, as Excel says it in any language, or LibreOffice. #N/A is a missing value.
_ERROR = r"#[¡¿]?[A-ZÀ-Ü/0 .]{3,12}[!?]|Err:\d+|#{4,}"


def from_arrow(column: pa.ChunkedArray) -> pd.Series:
    """Left to itself, pandas makes whole numbers with a null into floats, and rounds long ones."""
    if pa.types.is_integer(column.type) and column.null_count:
        whole = pd.UInt64Dtype() if column.type == pa.uint64() else pd.Int64Dtype()
        return column.to_pandas(types_mapper=lambda _: whole)
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype)  # not a Python object for every code
    return column.to_pandas()


def uniform(column: pd.Series, name: str) -> pd.Series:
    if isinstance(column.dtype, pd.ArrowDtype):
        column = from_arrow(column.array.__arrow_array__())
        column = column.astype(object) if isinstance(column.dtype, pd.ArrowDtype) else column
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype == object:
        column = _from_objects(column, name)
    if numbers.is_text(column) and (failed := column.str.fullmatch(_ERROR)).any():
        raise InputError(
            f"The column {quoted(name)} has a spreadsheet's error, {column[failed].iloc[0]}, in "
            f"{where(failed)}. Mend the formula, or list the error in data.missing_values."
        )
    return column


def without(column: pd.Series, codes: Sequence[object], named: Mapping[Any, str]) -> pd.Series:
    """Null where a value, or its label in the file, is one of data.missing_values."""
    spellings = {fold(label(code)) for code in codes}
    amounts = pd.to_numeric(pd.Series([*spellings]), errors="coerce").dropna()
    labelled = [code for code, text in named.items() if fold(text) in spellings]
    if column.dtype.kind in "iuf":
        found = column.isin(amounts)
    else:
        position, distinct = pd.factorize(column)
        text = pd.Series([fold(label(value)).removesuffix(" 00:00:00") for value in distinct])
        # -99 is also written -99.00 and -99,0. But 99,000 is not 99.
        plain = text.astype("str").str.replace(r"^(-?\d+)[.,]0{1,2}$", r"\1", regex=True)
        listed = plain.isin(spellings) | plain.str.replace(",", ".").isin(spellings)
        found = pd.Series(np.append(listed, False)[position])
    found |= column.isin(labelled)
    if not found.any():
        return column
    return (column.convert_dtypes() if column.dtype.kind in "iub" else column).mask(found)


def without_amounts(values: Floats, codes: Sequence[object], dated: bool) -> Floats:
    """The same once the column is read, so that no spelling of a number or a date escapes."""
    if not codes:
        return values
    listed = pd.Series(list(map(str, codes)), dtype="str")
    if dated:
        listed = listed.where(listed.str.fullmatch(r"\d{4}-\d\d-\d\d"))
        gone = np.isin(np.floor(values), dates.days(pd.to_datetime(listed, errors="coerce")))
    else:
        amounts = pd.to_numeric(listed, errors="coerce").to_numpy(dtype=np.float64)
        gone = np.isin(values, [amounts, amounts.astype(np.float32)])  # Stata's floats are short
    return np.where(gone, np.nan, values)


def _from_objects(column: pd.Series, name: str) -> pd.Series:
    kind = pd.api.types.infer_dtype(column)
    if kind in ("mixed", "mixed-integer"):
        return _from_mixture(column, name)
    if kind in ("date", "datetime", "datetime64"):
        return pd.to_datetime(column, utc=True)
    if kind in ("time", "timedelta", "timedelta64"):  # a time of day is the time since midnight
        return pd.to_timedelta(column.map(_span, na_action="ignore"))
    if kind in ("integer", "decimal") and all(_is_whole(value) for value in column.dropna()):
        whole = pd.Series([None if pd.isna(at) else int(at) for at in column], dtype=object)
        fits = whole.dropna().abs().max() < 2**63  # a longer one is a code
        return whole.astype("Int64" if fits else "str")
    if kind in ("floating", "mixed-integer-float", "decimal", "boolean"):
        return column.astype("Float64")
    try:
        return (column.str.decode("utf-8") if kind == "bytes" else column).astype("str")
    except UnicodeDecodeError:
        raise InputError(f"The column {quoted(name)} holds bytes, not numbers or text.") from None


def _from_mixture(column: pd.Series, name: str) -> pd.Series:
    """As in a sheet, where each cell has its own type."""
    if (nested := column.map(pd.api.types.is_list_like)).any():
        raise InputError(
            f"The column {quoted(name)} holds lists or records in {where(nested)}. Give each value "
            "a column of its own."
        )
    is_text = column.map(lambda value: isinstance(value, str))
    text = numbers.without_missing(column.where(is_text).astype("str"))
    if is_text.any() and text.isna().all():
        return _from_objects(column.mask(is_text), name)
    if all(hasattr(at, "total_seconds") or hasattr(at, "fold") for at in column.dropna()):
        if not any(hasattr(at, "year") for at in column.dropna()):
            return pd.to_timedelta(column.map(_span, na_action="ignore"))
    elif text.notna().any() and numbers.mostly_numbers(text):
        column = column.map(_without_mark)
    return column.astype("str")


def _is_whole(value: int | Decimal) -> bool:
    return value == int(value)


def _span(value: Any) -> Any:
    return value.isoformat() if hasattr(value, "fold") else value


def _without_mark(value: object) -> object:
    """1.125 as 1125e-3, which no decimal mark of the text beside it can change."""
    if not isinstance(value, float) or not np.isfinite(value):
        return value
    sign, digits, exponent = Decimal(str(value)).as_tuple()
    return int(value) if value % 1 == 0 else f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
