"""The model matrix X as an operator. Only this module knows how its values are stored."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.threads import in_parallel

Positions: TypeAlias = slice | Ints | Mask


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
        return Matrix(np.vstack([self._columns, *columns]))

    def full_rank(self) -> "Matrix":
        return self.columns(independent(self.gram()))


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
