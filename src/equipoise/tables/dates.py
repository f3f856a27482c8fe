"""Dates as covariates: days since 1970."""

import numpy as np
import pandas as pd

from equipoise.errors import InputError, quoted, where
from equipoise.numerics.arrays import Floats
from equipoise.tables.numbers import sample

_TIME = r"([T ]\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([AaPp][Mm]|Z|UTC|[-+]\d\d:?\d\d)?)?"
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_TIME}"
_YEAR_LAST = rf"(\d\d?)[-/.](\d\d?)[-/.](\d{{4}}){_TIME}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_NAMED = rf"(\d\d?[-. ]*{_MONTH}[-., ]*|{_MONTH}\.? \d\d?,? )\d{{4}}{_TIME}"
_SHORT_YEAR = rf"\d\d?[-/. ]?(\d\d?[-/.]|{_MONTH}[-/. ]?)\d\d{_TIME}"


def mostly_dates(text: pd.Series) -> bool:
    shapes = "|".join((_YEAR_FIRST, _YEAR_LAST, _NAMED))
    values = sample(text.dropna())
    short = values.str.fullmatch(_SHORT_YEAR) & (values.str.count(r"[-/. A-Za-z]") >= 2)
    return bool((values.str.fullmatch(shapes) | short).mean() > 0.5)


def days(moments: pd.Series) -> Floats:
    elapsed = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return (elapsed / pd.Timedelta(days=1)).to_numpy(dtype=np.float64, na_value=np.nan)


def parse_dates(text: pd.Series, name: str, order: str) -> Floats:
    codes, distinct = pd.factorize(text)
    spelt = pd.Series(distinct)
    known = spelt.where(spelt.str.fullmatch("|".join((_YEAR_FIRST, _YEAR_LAST, _NAMED))))
    year_first = {"day_first": r"\3-\2-\1\4", "month_first": r"\3-\1-\2\4"}
    readings = []
    for choice in year_first if order == "auto" else [order]:
        ordered = known.str.replace(f"^{_YEAR_LAST}$", year_first[choice], regex=True)
        readings.append(_read_unambiguous(ordered))
    whole = [reading for reading in readings if not np.isnan(reading).any()]
    if not whole:
        bad = np.isnan(min(readings, key=lambda reading: np.isnan(reading).sum()))
        raise InputError(
            f"The column {quoted(name)} holds dates, but {quoted(spelt[bad].iloc[0])} is not a "
            f"date with a four-digit year, in {where(np.append(bad, False)[codes])}. Write dates "
            "as 2024-01-31."
        )
    if (whole[0] != whole[-1]).any():
        raise InputError(
            f"In the column {quoted(name)}, {quoted(spelt[whole[0] != whole[-1]].iloc[0])} could "
            "have the day or the month first. Set data.dates to day_first or month_first."
        )
    return np.append(whole[0], np.nan)[codes]


def _read_unambiguous(text: pd.Series) -> Floats:
    # The lenient parser would take 2024-31-01 for January, and hide which order fits.
    month = pd.to_numeric(text.str.extract(r"^\d{4}[-/.](\d+)")[0])
    return days(pd.to_datetime(text.mask(month > 12), format="mixed", errors="coerce", utc=True))
