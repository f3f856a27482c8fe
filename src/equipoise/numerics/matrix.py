"""The model matrix X as an operator. Only this module knows how its values are stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.threads import in_parallel

Positions: TypeAlias = slice | Ints | Mask

# Fills a transposed block with the values of these rows.
Maker: TypeAlias = Callable[[Positions, Floats], None]
WIDE = 150  # columns; from here the cubic and quadratic steps are most of the time
_MOST_HELD = 20_000_000  # cells


@dataclass(frozen=True)
class Matrix:
    """A row for each unit and a column for each term."""

    _columns: Floats  # X transposed, so that a term's values are adjacent

    @property
    def width(self) -> int:
        return len(self._columns)

    @property
    def height(self) -> int:
        return self._columns.shape[1]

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

    def gram(self, weights: Floats | None = None, rough: bool = False) -> Floats:
        """X'WX, in blocks of rows that stay in the cache. A `rough` one is good to six digits."""
        size, rows = self.height, max(1024, 49_152 // max(self.width, 1))
        kind = np.float32 if rough and self.width > 30 else np.float64
        unit = 1.0 if weights is None else float(np.abs(weights).max(initial=0)) or 1.0
        signed = weights is not None and weights.min(initial=0) < 0

        def total(starts: range) -> Floats:
            result = np.zeros((self.width, self.width))
            for at in (slice(start, start + rows) for start in starts):
                part = self.block(at)
                if signed and weights is not None:
                    result += (part * (weights[at] / unit)) @ part.T
                    continue
                # BLAS halves the work for a matrix times its own transpose.
                root = 1 if weights is None else np.sqrt(weights[at] / unit)
                scaled = np.multiply(
                    part, root, out=np.empty(part.shape, kind), casting="same_kind"
                )
                result += scaled @ scaled.T
            return result

        rows *= 4 if self.width > WIDE else 1
        every = range(0, max(size, 1), rows)
        shares = [every[first::8] for first in range(min(8, len(every)))]
        return unit * np.sum(in_parallel(total, shares, size * (1 + self.width // 30)), axis=0)

    def quadratic(self, inverse: Floats) -> Floats:
        """x' A x of each row, to about five digits if there are many columns."""
        kind: Any = np.float32 if self.width > WIDE else np.float64
        square = inverse.astype(kind)

        def part(start: int) -> Floats:
            values = self.block(slice(start, start + 4096)).astype(kind, copy=False)
            return np.einsum("ij,ij->j", values, square @ values).astype(np.float64)

        starts = range(0, max(self.height, 1), 4096)
        return np.concatenate(in_parallel(part, starts, self.height * (1 + self.width // 30)))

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

    def extended(self, make: Maker, width: int) -> "Matrix":
        """With `width` further columns, which are made when they are needed."""

        def block(units: Positions) -> Floats:
            own = self.block(units)
            made = np.empty((self.width + width, own.shape[1]))
            made[: self.width] = own
            make(units, made[self.width :])
            return made

        if self._columns.size and width < self.width / 2:  # little more than is held already
            return Matrix(block(slice(None)))
        return generated(block, self.height, self.width + width)

    def full_rank(self) -> "Matrix":
        return self.columns(independent(self.gram()))


@dataclass(frozen=True)
class _Generated(Matrix):
    """A matrix too large to hold, whose rows are made a block at a time."""

    _make: Callable[[Positions], Floats]
    _units: Ints  # the positions that `_make` knows these rows by

    @property
    def height(self) -> int:
        return len(self._units)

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

    def column(self, term: int) -> Floats:
        return np.concatenate(self._each(lambda part, _: part.column(term).copy()))

    def block(self, units: Positions = slice(None)) -> Floats:
        chosen = self._units[units]
        run = (
            len(chosen)
            and chosen[-1] - chosen[0] == len(chosen) - 1
            and (np.diff(chosen) == 1).all()
        )
        return self._make(
            slice(chosen[0], chosen[-1] + 1) if run else chosen
        )  # a slice copies nothing

    def rows(self, units: Positions) -> Matrix:
        chosen = self._units[units]
        if len(chosen) * self.width <= _MOST_HELD:
            return Matrix(self.block(units))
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
    return solver(square)(right)


def solver(square: Floats) -> Callable[[Floats], Floats]:
    """For a positive semi-definite system. It ignores directions in which that is flat."""
    scale = np.sqrt(np.diag(square))
    scale[scale == 0] = 1
    scaled = square / np.outer(scale, scale)
    if len(square) <= WIDE:
        values, vectors = np.linalg.eigh(scaled)
        live = values > 1e-13 * values[-1]
        vectors = vectors[:, live] / scale[:, None]
        return lambda right: (vectors / values[live]) @ (vectors.T @ right)
    # Cholesky's method takes a tenth of the time, and leaves the redundant columns at 0.
    from scipy.linalg import lapack

    factor, pivots, rank, _ = lapack.dpstrf(scaled.T, tol=1e-11, lower=True, overwrite_a=True)
    kept, factor = pivots[:rank] - 1, np.asfortranarray(factor[:rank, :rank])

    def by_pivots(right: Floats) -> Floats:
        found = np.zeros(right.shape)
        if rank:
            found[kept] = lapack.dpotrs(factor, (right.T / scale).T[kept], lower=True)[0]
        return (found.T / scale).T

    return by_pivots


def definite_solve(square: Floats, right: Floats, variances: bool = False) -> tuple[Floats, Floats]:
    """For a system with a ridge. With `variances`, also the diagonal of the inverse."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(square.T, lower=True, clean=True)
    if failed:  # the ridge is lost in rounding
        inverse = solve(square, np.eye(len(square)))
        return inverse @ right, np.diag(inverse)
    found = lapack.dpotrs(factor, right, lower=True)[0]
    root = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0] if variances else factor[:0]
    return found, np.einsum("ij,ij->j", root, root)


def independent(square: Floats) -> Ints:
    """The terms of a Gram matrix that are no linear combination of earlier ones."""
    factor = np.zeros_like(square)
    kept = []
    for term in range(len(square)):
        if not term % 64:  # what the earlier terms explain, for a block of rows at once
            block = square[term : term + 64] - factor[:term, term : term + 64].T @ factor[:term]
        since = slice(term - term % 64, term)
        rest = block[term % 64] - factor[since, term] @ factor[since]
        if rest[term] > 1e-10 * square[term, term]:
            factor[term] = rest / np.sqrt(rest[term])
            kept.append(term)
    return np.array(kept, dtype=np.int64)
