"""A model matrix most of whose columns are mostly zero before they are standardised."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from equipoise.numerics.arrays import Floats, Ints, Positions
from equipoise.numerics.matrix import Matrix


@dataclass(frozen=True)
class Sparse(Matrix):
    """It stores the dense columns, and after them the sparse ones, each less its `shift`."""

    dense: Matrix
    raw: csr_array  # a row for each sparse column
    shift: Floats
    stored: Ints  # each column's place among those

    @classmethod
    def of(cls, dense: Matrix, raw: csr_array, shift: Floats, stored: Ints) -> "Sparse":
        return cls(np.empty((len(stored), 0)), dense, raw, shift, stored)

    @classmethod
    def of_flags(cls, dense: Matrix, held: csr_array, stored: Ints) -> "Sparse":
        """`held` has a row for each yes/no column, with an entry for each yes."""
        counts = np.diff(held.indptr)
        shares = counts / held.shape[1]
        sds = np.sqrt(shares * (1 - shares))
        raw = csr_array((np.repeat(1 / sds, counts), held.indices, held.indptr), shape=held.shape)
        return cls.of(dense, raw, shares / sds, stored)

    @property
    def height(self) -> int:
        return self.raw.shape[1]

    @property
    def on_disk(self) -> bool:
        return self.dense.on_disk

    def _apart(self, coefficients: Floats) -> tuple[Floats, Floats]:
        every = np.zeros((*coefficients.shape[:-1], self.width))
        every[..., self.stored] = coefficients
        return every[..., : self.dense.width], every[..., self.dense.width :]

    def _sparse_times(self, coefficients: Floats) -> Floats:
        return (self.raw.T @ coefficients.T).T - (coefficients @ self.shift)[..., None]

    def times(self, coefficients: Floats) -> Floats:
        of_dense, of_sparse = self._apart(coefficients)
        return self.dense.times(of_dense) + self._sparse_times(of_sparse)

    def times_keeping_ties(self, coefficients: Floats) -> Floats:
        of_dense, of_sparse = self._apart(coefficients)
        return self.dense.times_keeping_ties(of_dense) + self._sparse_times(of_sparse)

    def cross(self, values: Floats) -> Floats:
        of_sparse = self.raw @ values - np.multiply.outer(self.shift, values.sum(axis=0))
        return np.concatenate([self.dense.cross(values), of_sparse])[self.stored]

    def gram(self, weights: Floats | None = None, rough: bool = False) -> Floats:
        weights = np.ones(self.raw.shape[1]) if weights is None else weights
        scaled, shift = self.raw.multiply(weights).tocsr(), self.shift
        sums, mixed = self.raw @ weights, -np.outer(shift, self.dense.cross(weights))
        for start in range(0, len(weights), 50_000):
            units = slice(start, start + 50_000)
            mixed += scaled[:, units] @ self.dense.block(units).T
        shifted = np.outer(shift, sums - shift * weights.sum() / 2)
        square = (scaled @ self.raw.T).toarray() - shifted - shifted.T
        whole = np.block([[self.dense.gram(weights, rough), mixed.T], [mixed, square]])
        return whole[np.ix_(self.stored, self.stored)]

    def quadratic(self, inverse: Floats) -> Floats:
        order = np.argsort(self.stored)
        inverse, count = inverse[np.ix_(order, order)], self.dense.width
        centre = inverse[:, count:] @ self.shift
        found = self.dense.quadratic(inverse[:count, :count]) - 2 * self.dense.times(centre[:count])
        found += self.shift @ centre[count:] - 2 * (self.raw.T @ centre[count:])
        by_unit, step = self.raw.T.tocsr(), 1 + 2_000_000 // self.width
        for units in (slice(start, start + step) for start in range(0, len(found), step)):
            reached = by_unit[units] @ inverse[count:]
            found[units] += 2 * np.einsum("ij,ji->i", reached[:, :count], self.dense.block(units))
            found[units] += by_unit[units].multiply(reached[:, count:]).sum(axis=1)
        return found

    def column(self, term: int) -> Floats:
        if (at := self.stored[term] - self.dense.width) < 0:
            return self.dense.column(self.stored[term])
        values = np.full(self.raw.shape[1], -self.shift[at])
        held = slice(*self.raw.indptr[at : at + 2])
        values[self.raw.indices[held]] += self.raw.data[held]
        return values

    def block(self, units: Positions = slice(None)) -> Floats:
        of_sparse = self.raw[:, units].toarray() - self.shift[:, None]
        return np.vstack([self.dense.block(units), of_sparse])[self.stored]

    def rows(self, units: Positions) -> Matrix:
        return replace(self, dense=self.dense.rows(units), raw=self.raw[:, units])

    def columns(self, terms: Positions) -> Matrix:
        chosen, count = self.stored[terms], self.dense.width
        kept = np.sort(chosen)
        dense, sparse = self.dense.columns(kept[kept < count]), kept[kept >= count] - count
        return Sparse.of(dense, self.raw[sparse], self.shift[sparse], np.searchsorted(kept, chosen))

    def beside(self, *columns: Floats) -> Matrix:
        return self.with_dense(lambda dense: dense.beside(*columns))

    def less(self, centre: Floats) -> Matrix:
        of_dense, of_sparse = self._apart(centre)
        # A flag that all hold is constant, which a difference of large sums would not show.
        low, high = (end(axis=1).toarray() for end in (self.raw.min, self.raw.max))
        raw, shift = self.raw.copy(), self.shift + of_sparse - low * (low == high)
        raw.data[np.repeat(low == high, np.diff(raw.indptr))] = 0
        return replace(self, dense=self.dense.less(of_dense), raw=raw, shift=shift)

    def with_dense(self, change: Callable[[Matrix], Matrix]) -> Matrix:
        dense = change(self.dense)
        before, added = self.dense.width, dense.width - self.dense.width
        stored = np.r_[self.stored + added * (self.stored >= before), before + np.arange(added)]
        return Sparse.of(dense, self.raw, self.shift, stored)
