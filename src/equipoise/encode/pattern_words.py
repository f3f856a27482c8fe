"""Naming a pattern in words, such as "admitted on Saturday or Sunday" or "age 65 or over"."""

import calendar
import math
from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np

from equipoise.core.patterns import Phrase
from equipoise.core.terms import Factor
from equipoise.encode.patterns import SearchSample
from equipoise.learners.search.axes import (
    Axis,
    Column,
    Count,
    Crowd,
    Cycle,
    Deviation,
    Extreme,
    Margin,
    Multiple,
    Percentile,
    ProductOfPowers,
    Remainder,
    WeightedSum,
)
from equipoise.learners.search.cuts import MIN_ROWS
from equipoise.learners.search.patterns import Block, Cut, Pattern

Parts = list[str | Factor]

_CYCLES = {"day": "hour", "week": "weekday", "month": "day of the month", "year": "season"}
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# A plain number may count days from any start, so its cycles have no names from the calendar.
_DAYS_IN_CYCLE = {"week": 7, "year": 365.25}
_MINUTES_PER_DAY = 24 * 60
_MAX_NAMED_COLUMNS = 5


def describe(pattern: Pattern, search: SearchSample, min_cell: int) -> Phrase:
    axes = [_axis(axis, search) for axis in pattern.axes]
    if isinstance(pattern, Block):
        parts = ["a curve in ", *axes[0]] if len(axes) == 1 else _joined(axes, " by ")
    elif min_cell > MIN_ROWS:  # The thresholds might set apart a group that is too small to show.
        parts = ["a rule on ", *_joined(axes, " and ")]
    else:
        cuts = ([*_cut(cut, search), *_or_missing(cut, search)] for cut in pattern.cuts)
        parts = _joined(cuts, " and ")
    return Phrase(parts=parts)


def _axis(axis: Axis, search: SearchSample) -> Parts:
    names: list[Parts] = [[Factor(name)] for name in axis.columns[:_MAX_NAMED_COLUMNS]]
    listed = _joined(names, ", ")
    if unnamed := len(axis.columns) - len(names):
        listed.append(f" and {unnamed} more")
    if isinstance(axis, Cycle):
        if search.kinds[axis.columns[0]] != "date":
            return [*listed, f" modulo {_DAYS_IN_CYCLE[axis.period]}"]
        return [f"the {_CYCLES[axis.period]} of ", *listed]
    if isinstance(axis, Count):
        return ["the count of (", *listed, ")"]
    if isinstance(axis, Margin):
        return [*names[0], " − ", *_axis(Extreme(axis.columns[1:], axis.is_highest), search)]
    if isinstance(axis, Extreme):
        return [f"the {'highest' if axis.is_highest else 'lowest'} of (", *listed, ")"]
    if isinstance(axis, Multiple):
        return [*listed, f" in multiples of {axis.divisor:,}"]
    if isinstance(axis, Remainder):
        return [*listed, f" modulo {axis.divisor}"]
    if isinstance(axis, Deviation):
        return [*names[0], " less its mean within ", *names[1]]
    if isinstance(axis, Percentile):
        return ["the percentile of ", *names[0], " within ", *names[1]]
    if isinstance(axis, Crowd):
        return ["the number of units on the day of ", *listed]
    if not isinstance(axis, WeightedSum):
        return listed
    if len(names) > 2:
        return ["a score of (", *listed, ")"]
    (first, second), coefficient = names, axis.coefficients[1]
    size = "" if abs(coefficient) == 1 else f"{abs(coefficient):g}"
    if isinstance(axis, ProductOfPowers):
        return [*first, " / " if coefficient < 0 else " × ", *second, f"^{size}" if size else ""]
    return [*first, " − " if coefficient < 0 else " + ", f"{size} × " if size else "", *second]


def _cut(cut: Cut, search: SearchSample) -> Parts:
    axis, name = cut.axis, cut.axis.columns[0]
    if isinstance(axis, Cycle) and search.kinds[name] == "date":
        return [Factor(name), _part_of_cycle(cut, axis)]
    if isinstance(axis, Cycle) and axis.period == "week":
        remainders = np.unique(search.table[name][cut.holds(search.table)] % 7)
        return [*_axis(axis, search), " is ", " or ".join(f"{left:g}" for left in remainders)]
    if isinstance(axis, Multiple):
        return _axis(axis, search)
    kind = search.kinds[name] if isinstance(axis, Column) else "number"
    if kind in ("flag", "category"):
        met = cut.holds(search.table)
        is_negated = kind == "category" and not cut.inside
        values = np.unique(search.table[name][met != is_negated])
        labels = " or ".join(search.cohort.label(name, value) for value in values)
        return [Factor(name), " is not " if is_negated else " is ", labels]
    if kind == "date":
        has_times = bool((search.table[name] % 1).any())
        low, high = (_date(limit, has_times) for limit in (cut.low, cut.high))
        above, below = f"on or after {low}", f"before {low}"
    else:
        low, high = f"{cut.low:.12g}", f"{cut.high:.12g}"
        above, below = f"{low} or over", f"under {low}"
    subject = [*_axis(axis, search), " " if isinstance(axis, Column) else " is "]
    if cut.high == math.inf:
        return [*subject, above if cut.inside else below]
    return [*subject, f"{'' if cut.inside else 'not '}from {low} up to {high}"]


def _or_missing(cut: Cut, search: SearchSample) -> Parts:
    """The search fills in a missing value, and the value that it fills in may meet the cut."""
    if len(cut.axis.columns) > 1:
        return []
    missing = np.isnan(search.cohort.columns[cut.axis.columns[0]][search.units])
    return [" (or missing)"] if cut.holds(search.table)[missing].any() else []


def _date(days_since_1970: float, has_times: bool) -> str:
    if days_since_1970 == math.inf:
        return ""
    if has_times and days_since_1970 % 1:
        minute = np.datetime64(round(days_since_1970 * _MINUTES_PER_DAY), "m")
        return str(minute).replace("T", " ")
    return str(np.datetime64(math.ceil(days_since_1970), "D"))


def _part_of_cycle(cut: Cut, cycle: Cycle) -> str:
    """Name the places in the cycle that meet the cut. They may run on past the cycle's end."""
    length = {"day": 24, "week": 7, "month": 31, "year": 365}[cycle.period]
    start, end = math.ceil(cut.low), math.ceil(min(cut.high, length))
    if not cut.inside:
        start, end = end % length, start
    if cycle.period == "week":
        days = [_WEEKDAYS[(start + step) % 7] for step in range((end - start) % 7)]
        return f" on {' or '.join(days)}"
    if cycle.period == "day":
        return f" from {start:02d}:00 to {end:02d}:00"
    last = (end - 1) % length
    if cycle.period == "month":
        return f" from day {start + 1} to day {last + 1} of a month"
    first_day, last_day = (date(2001, 1, 1) + timedelta(place) for place in (start, last))
    return " from " + " to ".join(
        f"{day.day} {calendar.month_name[day.month]}" for day in (first_day, last_day)
    )


def _joined(phrases: Iterable[Parts], separator: str) -> Parts:
    return [part for phrase in phrases for part in (separator, *phrase)][1:]
