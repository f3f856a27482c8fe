"""The numbers along which a pattern is sought: a column, or something derived from columns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from equipoise.numerics.arrays import Floats

Table = Mapping[str, Floats]  # No value is missing. A category holds the position of its level.
Period = Literal["day", "week", "month", "year"]


@dataclass(frozen=True)
class Axis(ABC):
    columns: tuple[str, ...]

    @abstractmethod
    def values(self, table: Table) -> Floats: ...


class Column(Axis):
    def values(self, table: Table) -> Floats:
        return table[self.columns[0]]


@dataclass(frozen=True)
class Count(Axis):
    """How many of these yes/no columns are yes."""

    yes_values: tuple[float, ...]

    def values(self, table: Table) -> Floats:
        pairs = zip(self.columns, self.yes_values, strict=True)
        return np.sum([table[name] == yes for name, yes in pairs], axis=0, dtype=np.float64)


@dataclass(frozen=True)
class WeightedSum(Axis):
    coefficients: tuple[float, ...]

    def values(self, table: Table) -> Floats:
        pairs = zip(self.columns, self.coefficients, strict=True)
        # np.sum would add the terms in another order if the table had a single row.
        return reduce(np.add, (coefficient * table[name] for name, coefficient in pairs))


class ProductOfPowers(WeightedSum):
    """A weighted sum of logarithms, in its own units: weight / height^2, for instance."""

    def values(self, table: Table) -> Floats:
        logarithms = {name: np.log(table[name].clip(1e-300)) for name in self.columns}
        return np.exp(super().values(logarithms).clip(-700, 700))


@dataclass(frozen=True)
class Cycle(Axis):
    """The place in a calendar cycle of a number of days since 1970. Monday and 1 January are 0."""

    period: Period

    def values(self, table: Table) -> Floats:
        days = table[self.columns[0]]
        if self.period == "day":
            return np.floor(days % 1 * 24 + 1e-6)
        whole_days = np.floor(days).astype(np.int64)
        if self.period == "week":
            return ((whole_days + 3) % 7).astype(np.float64)
        dates = whole_days.astype("datetime64[D]")
        start = dates.astype("datetime64[M]" if self.period == "month" else "datetime64[Y]")
        return np.asarray(np.subtract(dates, start), dtype=np.float64)


@dataclass(frozen=True)
class Extreme(Axis):
    """The lowest or the highest of several columns on one scale."""

    is_highest: bool

    def values(self, table: Table) -> Floats:
        columns = [table[name] for name in self.columns]
        return np.asarray(np.max(columns, axis=0) if self.is_highest else np.min(columns, axis=0))


class Margin(Extreme):
    """The first column less the lowest or the highest of the others."""

    def values(self, table: Table) -> Floats:
        return table[self.columns[0]] - Extreme(self.columns[1:], self.is_highest).values(table)


@dataclass(frozen=True)
class Remainder(Axis):
    divisor: int

    def values(self, table: Table) -> Floats:
        return table[self.columns[0]] % self.divisor


class Multiple(Remainder):
    """Whether a number is round: 1 for a multiple of the divisor, or else 0."""

    def values(self, table: Table) -> Floats:
        return 1.0 * (super().values(table) == 0)


@dataclass(frozen=True)
class Deviation(Axis):
    """A number less its mean in the row's level of a category, which is the second column."""

    means: tuple[float, ...]

    def values(self, table: Table) -> Floats:
        number, level = (table[name] for name in self.columns)
        return number - np.take(self.means, level.astype(np.int64), mode="clip")


@dataclass(frozen=True)
class Percentile(Axis):
    """A number's percentile in the row's level of a category, which is the second column."""

    # Each ranked row is level + number * i. Complex numbers sort by their real part first.
    ordered: NDArray[np.complex128] = field(compare=False)

    def values(self, table: Table) -> Floats:
        number, level = (table[name] for name in self.columns)
        start, end = (np.searchsorted(self.ordered.real, level + shift) for shift in (-0.5, 0.5))
        position = np.searchsorted(self.ordered, level + 1j * number, "right")
        return np.asarray(100 * (position - start) / (end - start).clip(1))


@dataclass(frozen=True)
class Crowd(Axis):
    """How many rows fall on the row's day."""

    first_day: int
    counts: tuple[int, ...]

    def values(self, table: Table) -> Floats:
        day = np.floor(table[self.columns[0]]).astype(np.int64) - self.first_day
        return np.take(self.counts, day, mode="clip").astype(np.float64)
