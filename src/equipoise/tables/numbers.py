"""Numbers as people write them. Where two readings are possible, neither is guessed."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from equipoise.errors import InputError, quoted, where
from equipoise.numerics.arrays import Floats
from equipoise.tables.table import Table

# Among numbers or dates these mean a missing value. Among labels they are labels.
MISSING = ("", *r". - ? na n/a n.a. #n/a <na> nan nat null none \n".split())  # noqa: SIM905


def _written_with(mark: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '’]\d{{3}})+)"
    return rf"[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"


_PATTERNS = {"point": _written_with(".", ","), "comma": _written_with(",", ".")}
_DECORATED = (
    r"[-+(]?[$€£¥]?\s?-?\d[\d., ']*([eE][-+]?\d+)?\s?[%$€£)-]?|[-+]?[.,]\d+|[-+]?(?i:inf|infinity)"
)
_WITH_UNIT = r"-?\d[\d.,]* ?[A-Za-zμ°][A-Za-z/.]{0,7}[23]?|[A-Z]{3} -?\d[\d.,']*"


def is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype)


def without_missing(column: pd.Series) -> pd.Series:
    """Trimmed text, null where it spells a missing value."""
    text = column.str.strip()
    return text.mask(text.str.lower().isin(MISSING))


def _plain(text: pd.Series) -> pd.Series:
    if text.dropna().str.isascii().all():
        return text
    return text.str.normalize("NFKC").str.replace("[\u2212\u2013]", "-", regex=True)


def sample(column: pd.Series) -> pd.Series:
    """Values from all through a long column, enough to tell what kind it is."""
    return column.iloc[:: max(1, len(column) // 5_000)]


def mostly_numbers(text: pd.Series) -> bool:
    """Most cells are numbers, or most of many different values are, with or without a unit."""
    values = _plain(sample(text.dropna()))
    distinct = values.drop_duplicates()
    measured = distinct.str.fullmatch(f"{_DECORATED}|{_WITH_UNIT}")
    plain = values.str.fullmatch(_DECORATED).mean() > 0.5
    return bool(plain or (measured.sum() > 10 and measured.mean() > 0.5))


def zero_padded(text: pd.Series) -> pd.Series:
    return text.str.fullmatch(r"0\d+")


def decimal_marks(table: Table) -> set[str]:
    """The decimal marks that some value in the table can only be read with."""
    marks = set()
    for column in filter(is_text, table.columns.values()):
        text = _plain(sample(column).dropna().str.strip())
        point, comma = (text.str.fullmatch(pattern) for pattern in _PATTERNS.values())
        if (point | comma).mean() > 0.5:
            marks |= {"point"} if (point & ~comma).any() else set()
            marks |= {"comma"} if (comma & ~point).any() else set()
    if not marks and table.separator == ",":
        return {"presumed point"}
    return marks


def parse_numbers(
    text: pd.Series, name: str, decimal: str, marks: set[str], remedy: str = ""
) -> Floats:
    """`decimal` is the parameter; `marks` are those that the rest of the table shows."""
    if (
        decimal == "point"
        or (decimal == "auto" and marks == {"point"})
        or not text.str.contains(".", regex=False).any()
    ):
        try:
            return _cast(text)
        except pa.ArrowInvalid:
            pass  # not plain; what follows reads it or says why it cannot
    text = _plain(text).str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    allowed = list(_PATTERNS) if decimal == "auto" else [decimal]
    unread = {mark: text.notna() & ~text.str.fullmatch(_PATTERNS[mark]) for mark in allowed}
    fitting = [mark for mark in allowed if not unread[mark].any()]
    if not fitting:
        bad = min(unread.values(), key=lambda mask: mask.sum())
        raise InputError(
            f"The column {quoted(name)} must hold numbers, but has text such as "
            f"{quoted(text[bad].iloc[0])} in {where(bad)}. Correct those cells, or list the text "
            f"in data.missing_values{remedy}."
        )
    mark, marked = fitting[0], text.str.contains("[.,]")
    if len(fitting) == 2 and marked.any():
        commas = text.str.contains(",").any()
        # Three decimals on every value of a comma-separated file are decimals; 857 beside 1.591 is
        # in doubt.
        if marks == {"presumed point"} and not commas and marked.sum() == text.count():
            marks = {"point"}
        if not (marks == {"point"} or (marks == {"comma"} and commas)):
            raise InputError(
                f"In the column {quoted(name)}, {quoted(text[marked].iloc[0])} could have a "
                "decimal mark or a thousands separator. Set data.decimal to point or comma."
            )
        [mark] = marks
    thousands = "," if mark == "point" else re.escape(".")
    return _cast(text.str.replace(f"[{thousands} '’]", "", regex=True).str.replace(",", "."))


def _cast(text: pd.Series) -> Floats:
    return np.asarray(pc.cast(pa.array(text), pa.float64()), dtype=np.float64)
