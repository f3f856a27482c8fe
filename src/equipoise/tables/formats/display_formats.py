"""Dates and times in Stata, SAS and SPSS: plain numbers, whose unit only the display format gives.

pyreadstat converts a few of these formats, takes SAS's DTDATE for days, and wraps a time at 24
hours. So all are read as numbers, and converted here.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from equipoise.errors import InputError, quoted, where
from equipoise.numerics.arrays import Floats

_SECONDS_A_DAY = 86_400
_YEAR_1960, _GREGORIAN_REFORM = np.datetime64("1960-01-01"), np.datetime64("1582-10-14")
_FIRST_DAY, _LAST_DAY = np.datetime64("0001-01-01"), np.datetime64("9999-12-31")
# UTC had a leap second just before each of these months.
_AFTER_LEAP_SECONDS = np.array(
    """1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07
    1983-07 1985-07 1988-01 1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 2006-01
    2009-01 2012-07 2015-07 2017-01""".split(),  # noqa: SIM905
    dtype="datetime64[s]",
)


class Shown(Enum):
    DATE = auto()
    DATE_AND_TIME = auto()
    TIME = auto()  # The value is a time of day, or a date and time whose date is not shown.


@dataclass(frozen=True)
class Clock:
    """A format that counts days, seconds or milliseconds from an epoch."""

    shown: Shown
    seconds_per_unit: float
    epoch: np.datetime64 = _YEAR_1960
    counts_leap_seconds: bool = False

    def seconds(self, values: Floats) -> Floats:
        seconds = values * self.seconds_per_unit
        if self.shown is Shown.DATE:
            return np.floor(seconds / _SECONDS_A_DAY) * _SECONDS_A_DAY
        # Times on whole minutes were given the format without being converted to it.
        if self.counts_leap_seconds and (seconds % 60 > 0).any():
            midnights = (_AFTER_LEAP_SECONDS - self.epoch).astype(np.float64)
            leap_seconds = midnights + np.arange(len(midnights))
            return seconds - np.searchsorted(leap_seconds, seconds, side="right")
        return seconds


@dataclass(frozen=True)
class Periods:
    """A format of Stata's that counts weeks, months, quarters or half-years from 1960."""

    name: str
    per_year: int
    shown = Shown.DATE
    epoch = _YEAR_1960

    def seconds(self, values: Floats) -> Floats:
        """Count the seconds to the first day of each period."""
        # The clip keeps the arithmetic from overflowing, and leaves such a value out of range.
        periods = np.floor(np.nan_to_num(values).clip(-1e7, 1e7)).astype(np.int64)
        first_month = self.epoch.astype("datetime64[M]")
        if self.name == "week":  # Week 1 begins on 1 January, and week 52 has the spare days.
            years, weeks = np.divmod(periods, self.per_year)
            starts = (first_month + 12 * years).astype("datetime64[D]") + 7 * weeks
        else:
            starts = first_month + periods * (12 // self.per_year)
        return np.where(np.isnan(values), np.nan, (starts - self.epoch) / np.timedelta64(1, "s"))


DateFormat = Clock | Periods

# A format that is not listed is a plain number: a year (%ty), a business day (%tb), a weekday or
# month in SPSS, and the durations of SAS and SPSS, which are seconds already.
_STATA_TIME_ONLY = r"%-?t[cC]([Hh]{2}|[Mm]{2}|[Ss]{2}|\.s+|[AaPp]\.?[Mm]\.?|[_:.,+ -]|[!\\].)+"
_STATA: dict[str, DateFormat] = {
    r"%-?t?d.*": Clock(Shown.DATE, _SECONDS_A_DAY),
    _STATA_TIME_ONLY: Clock(Shown.TIME, 0.001),
    r"%-?tc.*": Clock(Shown.DATE_AND_TIME, 0.001),
    r"%-?tC.*": Clock(Shown.DATE_AND_TIME, 0.001, counts_leap_seconds=True),
    r"%-?tw.*": Periods("week", 52),
    r"%-?tm.*": Periods("month", 12),
    r"%-?tq.*": Periods("quarter", 4),
    r"%-?th.*": Periods("half-year", 2),
}
_WIDTH = r"\d*\.?\d*"
_ISO = "(B|E|IS)8601"
_LANGUAGE = (
    "(EUR|AFR|CAT|CRO|CSY|DAN|DES|DEU|ENG|ESP|FIN|FRA|FRS|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)"
)
_SAS_DATES = (
    "DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MONNAME|MONTH|MONYY|YYMON|QTRR?|YEAR|WEEKDAY"
    "|(WEEK|WORD)DAT[EX]|(YY)?WEEK[UVW]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYQZ"
    f"|{_ISO}DA|NLDATE[A-Z]*|{_LANGUAGE}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|HDATE|HEBDATE|MINGUO|NENGO"
)
_SAS_DATETIMES = (
    "DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC|WEEKV)"
    f"|{_ISO}(D[NTXZ]|LX)|NLDATM[A-Z]*|{_LANGUAGE}DFDT"
)
_SAS: dict[str, DateFormat] = {
    f"(?i)({_SAS_DATES}){_WIDTH}": Clock(Shown.DATE, _SECONDS_A_DAY),
    f"(?i)({_SAS_DATETIMES}){_WIDTH}": Clock(Shown.DATE_AND_TIME, 1),
    f"(?i)(TOD|TIMEAMPM|NLTIME|NLTIMAP){_WIDTH}": Clock(Shown.TIME, 1),
}
_SPSS: dict[str, DateFormat] = {
    f"([AEJS]?DATE|QYR|MOYR|WKYR){_WIDTH}": Clock(Shown.DATE, 1, _GREGORIAN_REFORM),
    f"(DATETIME|YMDHMS){_WIDTH}": Clock(Shown.DATE_AND_TIME, 1, _GREGORIAN_REFORM),
}
_BY_ENDING = {
    ".dta": _STATA,
    **dict.fromkeys((".sas7bdat", ".xpt"), _SAS),
    **dict.fromkeys((".sav", ".zsav", ".por"), _SPSS),
}


def date_format(display_format: str, ending: str) -> DateFormat | None:
    """Say how a display format counts time in a file with this ending, if it does."""
    for pattern, meaning in _BY_ENDING[ending].items():
        if re.fullmatch(pattern, display_format):
            return meaning
    return None


def as_dates_or_seconds(column: pd.Series, meaning: DateFormat, name: str) -> pd.Series:
    """Convert a column's numbers to dates, or to seconds if they are times of day."""
    seconds = meaning.seconds(column.to_numpy(dtype=np.float64, na_value=np.nan))
    if meaning.shown is Shown.TIME and not (np.abs(seconds) > 366 * _SECONDS_A_DAY).any():
        return pd.Series(seconds)
    first, last = (np.array([_FIRST_DAY, _LAST_DAY + 1]) - meaning.epoch) / np.timedelta64(1, "s")
    out_of_range = (seconds < first) | (seconds >= last)
    if out_of_range.any():
        raise InputError(
            f"The column {quoted(name)} has a date format in the file, but its number is no date "
            f"between the years 1 and 9999 in {where(out_of_range)}. Correct the values, or give "
            "the column the format of the unit that it counts."
        )
    return pd.Series(meaning.epoch + np.round(seconds * 1_000).astype("timedelta64[ms]"))
