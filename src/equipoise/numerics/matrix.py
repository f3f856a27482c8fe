"""The model matrix X as an operator. This one is held; others are sparse or generated."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from equipoise.numerics import memory
from equipoise.numerics.arrays import Floats, Ints, Positions
from equipoise.numerics.cluster import on_cluster
from equipoise.numerics.solve import WIDE, independent
from equipoise.numerics.threads import in_turn

PARTITION = 32_768  # rows, at most
_PER_COLUMN = 200_000  # bytes that the work on a partition holds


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
        every = self.times(coefficients.reshape(-1, self.width))
        return every.reshape(*coefficients.shape[:2], -1)[:, group, np.arange(len(group))]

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
        """X'WX. A `rough` one is good to six digits."""
        if weights is None:
            return self._summed(lambda part: (values := part.block()) @ values.T)
        return self._summed(partial(_gram, rough=rough), weights)

    def quadratic(self, inverse: Floats) -> Floats:
        """x' A x of each row, to about five digits if there are many columns."""
        square = inverse.astype(np.float32 if self.width > WIDE else np.float64)
        return self._joined(partial(_quadratic, square=square))

    @property
    def on_disk(self) -> bool:
        return False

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

    def less(self, centre: Floats) -> "Matrix":
        return Matrix(self._columns - centre[:, None])

    def with_dense(self, change: Callable[["Matrix"], "Matrix"]) -> "Matrix":
        """`change` adds columns to those that are not held sparse. They come last."""
        return change(self)

    def full_rank(self) -> "Matrix":
        return self.columns(independent(self.gram()))

    def _summed(self, work: Callable[..., Floats], *by_row: np.ndarray) -> Floats:
        """Of `work(block, *its rows of by_row)`, over all blocks of rows."""
        return _sum(self._partitions(work, _sum, by_row))

    def _joined(self, work: Callable[..., Floats], *by_row: np.ndarray) -> Floats:
        return _join(self._partitions(work, _join, by_row))

    def _partitions(
        self, work: Callable[..., Floats], combine: Callable[..., Floats], by_row: Sequence[Any]
    ) -> Iterator[Floats]:
        """They depend on the shape alone, so that cores and workers cannot change a result."""
        step = min(max(self.height // 8 + 1, 4096 if self.width > WIDE else 16_384), PARTITION)
        parts = (slice(start, start + step) for start in range(0, max(self.height, 1), step))
        tasks = (
            partial(_in_blocks, self._unread(at), work, combine, [own[at] for own in by_row])
            for at in parts
        )
        size = self.height * (1 + self.width // 30)
        if not self.on_disk:
            return in_turn(tasks, size)
        most, address = memory.room_for(_PER_COLUMN * self.width + 2e7), memory.scheduler()
        return on_cluster(tasks, address, 2 * most) if address else in_turn(tasks, size, most)

    def _unread(self, units: Positions) -> "Matrix":
        """These rows, with whatever is on disk left there. `_read` then loads it."""
        return self.rows(units)

    def _read(self) -> "Matrix":
        return self


def _in_blocks(
    part: Matrix, work: Callable[..., Floats], combine: Callable[..., Floats], by_row: list[Any]
) -> Floats:
    """One partition is read, and worked in blocks that stay in the cache."""
    part, step = part._read(), 4096
    blocks = (slice(start, start + step) for start in range(0, max(part.height, 1), step))
    return combine(work(Matrix(part.block(at)), *(own[at] for own in by_row)) for at in blocks)


def _sum(parts: Iterator[Floats]) -> Floats:
    return sum(parts, next(parts))


def _join(parts: Iterator[Floats]) -> Floats:
    return np.concatenate(list(parts), axis=-1)


def _gram(part: Matrix, weights: Floats, rough: bool) -> Floats:
    values = part.block()
    if weights.min(initial=0) < 0:
        return (values * weights) @ values.T
    unit = weights.max(initial=0) or np.float64(1)  # single precision has little range
    scaled = np.empty(values.shape, np.float32 if rough and part.width > 30 else np.float64)
    np.multiply(values, np.sqrt(weights / unit), out=scaled, casting="same_kind")
    return unit * (scaled @ scaled.T)  # BLAS halves the work for a matrix times its own transpose


def _quadratic(part: Matrix, square: np.ndarray) -> Floats:
    values = part.block().astype(square.dtype, copy=False)
    return np.einsum("ij,ij->j", values, square @ values).astype(np.float64)
