"""The model matrix X as an operator. Only this module knows how its values are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.threads import in_parallel

Positions: TypeAlias = slice | Ints | Mask

_MOST_HELD = 20_000_000  # cells


@dataclass(frozen=True)
class Matrix:
    """A row for each unit and a column for each term."""

    _columns: Floats  # X transposed, so that a term's values are adjacent

    @property
    def width(self) -> int:
        return len(self._columns)

    def times(self, coefficients: Floats) -> Floats:
        """X b."""
        return coefficients @ self._columns

    def times_by(self, coefficients: Floats, group: Ints) -> Floats:
        """X b for several b, where each has a version for each group: by b, group and term."""
        every = self.times(coefficients.reshape(-1, self.width)).reshape(
            *coefficients.shape[:2], -1
        )
        return every[:, group, np.arange(len(group))]

    def times_keeping_ties(self, coefficients: Floats) -> Floats:
        """X b, with equal rows given equal results, which BLAS does not promise."""
        result = np.zeros(self._columns.shape[1])
        for start in range(0, len(result), 16_384):
            block = slice(start, start + 16_384)
            for coefficient, term in zip(coefficients, self._columns[:, block], strict=True):
                result[block] += coefficient * term
        return result

    def cross(self, values: Floats) -> Floats:
        """X'v."""
        return self._columns @ values

    def gram(self, weights: Floats | None = None) -> Floats:
        """X'WX, in blocks of rows that stay in the processor's cache."""

        def total(starts: range) -> Floats:
            result = np.zeros((self.width, self.width))
            for start in starts:
                part = self._columns[:, start : start + rows]
                scaled = part if weights is None else part * weights[start : start + rows]
                result += scaled @ part.T
            return result

        size, rows = self._columns.shape[1], max(1024, 49_152 // max(self.width, 1))
        every = range(0, max(size, 1), rows)
        shares = [every[first::8] for first in range(min(8, len(every)))]
        return np.sum(in_parallel(total, shares, size), axis=0)

    def column(self, term: int) -> Floats:
        return self._columns[term]

    def block(self, units: Positions = slice(None)) -> Floats:
        """These rows as a dense array, transposed."""
        if isinstance(units, slice) or units.dtype == bool:
            return self._columns[:, units]
        return self._columns.take(units, axis=1)  # unlike indexing, it keeps a term adjacent

    def rows(self, units: Positions) -> "Matrix":
        return Matrix(self.block(units))

    def columns(self, terms: Positions) -> "Matrix":
        return Matrix(self._columns[terms])

    def beside(self, *columns: Floats) -> "Matrix":
        return Matrix(np.vstack([self._columns, *columns])) if columns else self

    def full_rank(self) -> "Matrix":
        return self.columns(independent(self.gram()))


@dataclass(frozen=True)
class _Generated(Matrix):
    """A matrix too large to hold, whose rows are made a block at a time."""

    _make: Callable[[Positions], Floats]
    _units: Ints  # the positions that `_make` knows these rows by

    def _each(self, work: Callable[[Matrix, slice], Floats]) -> list[Floats]:
        rows = max(1024, 500_000 // self.width)
        blocks = [slice(start, start + rows) for start in range(0, len(self._units), rows)]
        return in_parallel(lambda at: work(Matrix(self.block(at)), at), blocks, len(self._units))

    def times(self, coefficients: Floats) -> Floats:
        return np.concatenate(self._each(lambda part, _: part.times(coefficients)), axis=-1)

    def times_by(self, coefficients: Floats, group: Ints) -> Floats:
        return np.hstack(self._each(lambda part, at: part.times_by(coefficients, group[at])))

    def times_keeping_ties(self, coefficients: Floats) -> Floats:
        return np.concatenate(self._each(lambda part, _: part.times_keeping_ties(coefficients)))

    def cross(self, values: Floats) -> Floats:
        return np.sum(self._each(lambda part, at: part.cross(values[at])), axis=0)

    def gram(self, weights: Floats | None = None) -> Floats:
        def share(rows: slice) -> Floats:
            total = np.zeros((self.width, self.width))
            for start in range(rows.start, rows.stop, 4096):
                at = slice(start, min(start + 4096, rows.stop))
                part = self.block(at)
                part *= 1 if weights is None else np.sqrt(weights[at])
                total += part @ part.T
            return total

        ends = np.linspace(0, len(self._units), 9).astype(int)
        return np.sum(in_parallel(share, map(slice, ends[:-1], ends[1:]), ends[-1]), axis=0)

    def column(self, term: int) -> Floats:
        return np.concatenate(self._each(lambda part, _: part.column(term).copy()))

    def block(self, units: Positions = slice(None)) -> Floats:
        return self._make(self._units[units])

    def rows(self, units: Positions) -> Matrix:
        chosen = self._units[units]
        if len(chosen) * self.width <= _MOST_HELD:
            return Matrix(self._make(chosen))
        return _Generated(self._columns, self._make, chosen)

    def columns(self, terms: Positions) -> Matrix:
        width = len(self._columns[terms])
        return generated(lambda units: self.block(units)[terms], len(self._units), width)

    def beside(self, *columns: Floats) -> Matrix:
        def make(units: Positions) -> Floats:
            return np.vstack([self.block(units), *(column[units] for column in columns)])

        return generated(make, len(self._units), self.width + len(columns)) if columns else self


def generated(make: Callable[[Positions], Floats], size: int, width: int) -> Matrix:
    """The matrix whose rows `make` gives, transposed. It is held whole only if it is small."""
    return _Generated(np.empty((width, 0)), make, np.arange(size)).rows(slice(None))


def solve(square: Floats, right: Floats) -> Floats:
    """Solve a positive semi-definite system, ignoring directions in which it is flat."""
    scale = np.sqrt(np.diag(square))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(square / np.outer(scale, scale))
    live = values > 1e-13 * values[-1]
    vectors = vectors[:, live] / scale[:, None]
    return (vectors / values[live]) @ (vectors.T @ right)


def independent(square: Floats) -> Ints:
    """The terms of a Gram matrix that are no linear combination of earlier ones."""
    factor = np.zeros_like(square)
    kept = []
    for term in range(len(square)):
        rest = square[term] - factor[:term, term] @ factor[:term]
        if rest[term] > 1e-10 * square[term, term]:
            factor[term] = rest / np.sqrt(rest[term])
            kept.append(term)
    return np.array(kept, dtype=np.int64)
