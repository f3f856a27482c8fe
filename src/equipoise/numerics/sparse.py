"""A model matrix with many columns that are mostly zero before they are centred."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from equipoise.numerics.arrays import Floats, Ints, Positions, slices
from equipoise.numerics.matrix import Matrix, pick_by_group


@dataclass(frozen=True)
class Sparse(Matrix):
    """The matrix [D, S - 1c'] with its columns permuted, where D is dense and S is sparse.

    Subtracting the centres c would fill S in, so each product is expanded and they enter as a
    correction. The inherited array has no rows, and only records the width.
    """

    dense: Matrix
    sparse: csr_array  # S transposed
    centres: Floats
    order: Ints  # each column's position in [D, S]

    @classmethod
    def of(cls, dense: Matrix, sparse: csr_array, centres: Floats, order: Ints) -> "Sparse":
        return cls(np.empty((len(order), 0)), dense, sparse, centres, order)

    @classmethod
    def of_flags(cls, dense: Matrix, flags: csr_array, order: Ints) -> "Sparse":
        """Standardise yes/no columns. `flags` has a row for each, with an entry for each yes."""
        counts = np.diff(flags.indptr)
        shares = counts / flags.shape[1]
        sds = np.sqrt(shares * (1 - shares))
        scaled = csr_array((np.repeat(1 / sds, counts), flags.indices, flags.indptr), flags.shape)
        return cls.of(dense, scaled, shares / sds, order)

    @property
    def height(self) -> int:
        return self.sparse.shape[1]

    @property
    def on_disk(self) -> bool:
        return self.dense.on_disk

    def _split(self, values: Floats) -> tuple[Floats, Floats]:
        """Split values for each column into those of the dense and those of the sparse columns."""
        as_stored = np.zeros((*values.shape[:-1], self.width))
        as_stored[..., self.order] = values
        return as_stored[..., : self.dense.width], as_stored[..., self.dense.width :]

    def _sparse_times(self, coefficients: Floats) -> Floats:
        return (self.sparse.T @ coefficients.T).T - (coefficients @ self.centres)[..., None]

    def times(self, coefficients: Floats) -> Floats:
        dense_part, sparse_part = self._split(coefficients)
        return self.dense.times(dense_part) + self._sparse_times(sparse_part)

    def times_by_group(self, coefficients: Floats, group: Ints) -> Floats:
        return pick_by_group(self.times(coefficients.reshape(-1, self.width)), coefficients, group)

    def times_keeping_ties(self, coefficients: Floats) -> Floats:
        dense_part, sparse_part = self._split(coefficients)
        return self.dense.times_keeping_ties(dense_part) + self._sparse_times(sparse_part)

    def transpose_times(self, values: Floats) -> Floats:
        sparse_part = self.sparse @ values - np.multiply.outer(self.centres, values.sum(axis=0))
        return np.concatenate([self.dense.transpose_times(values), sparse_part])[self.order]

    def gram(self, weights: Floats | None = None, rough: bool = False) -> Floats:
        weights = np.ones(self.height) if weights is None else weights
        weighted = self.sparse.multiply(weights).tocsr()
        mixed = -np.outer(self.centres, self.dense.transpose_times(weights))  # becomes (S - 1c')'WD
        for units in slices(self.height, 50_000):
            mixed += weighted[:, units] @ self.dense.block(units).T
        centring = np.outer(self.centres, self.sparse @ weights - self.centres * weights.sum() / 2)
        sparse_gram = (weighted @ self.sparse.T).toarray() - centring - centring.T
        as_stored = np.block([[self.dense.gram(weights, rough), mixed.T], [mixed, sparse_gram]])
        return as_stored[np.ix_(self.order, self.order)]

    def quadratic_forms(self, square: Floats) -> Floats:
        stored_order, n_dense = np.argsort(self.order), self.dense.width
        square = square[np.ix_(stored_order, stored_order)]
        # With x = (d, s - c), first come the terms in d alone and those in c.
        dense_part, sparse_part = np.split(square[:, n_dense:] @ self.centres, [n_dense])
        forms = self.dense.quadratic_forms(square[:n_dense, :n_dense])
        forms -= 2 * self.dense.times(dense_part)
        forms += self.centres @ sparse_part - 2 * (self.sparse.T @ sparse_part)
        # The terms 2s'Ad and s'As follow, for a block of rows at a time.
        sparse_rows = self.sparse.T.tocsr()
        for units in slices(self.height, 1 + 2_000_000 // self.width):
            product = sparse_rows[units] @ square[n_dense:]
            forms[units] += 2 * np.einsum("ij,ji->i", product[:, :n_dense], self.dense.block(units))
            forms[units] += sparse_rows[units].multiply(product[:, n_dense:]).sum(axis=1)
        return forms

    def column(self, term: int) -> Floats:
        if self.order[term] < self.dense.width:
            return self.dense.column(self.order[term])
        position = self.order[term] - self.dense.width
        values = np.full(self.height, -self.centres[position])
        entries = slice(self.sparse.indptr[position], self.sparse.indptr[position + 1])
        values[self.sparse.indices[entries]] += self.sparse.data[entries]
        return values

    def block(self, units: Positions = slice(None)) -> Floats:
        sparse_part = self.sparse[:, units].toarray() - self.centres[:, None]
        return np.vstack([self.dense.block(units), sparse_part])[self.order]

    def rows(self, units: Positions) -> Matrix:
        return replace(self, dense=self.dense.rows(units), sparse=self.sparse[:, units])

    def columns(self, terms: Positions) -> Matrix:
        positions, n_dense = np.sort(self.order[terms]), self.dense.width
        dense = self.dense.columns(positions[positions < n_dense])
        sparse_terms = positions[positions >= n_dense] - n_dense
        order = np.searchsorted(positions, self.order[terms])
        return Sparse.of(dense, self.sparse[sparse_terms], self.centres[sparse_terms], order)

    def with_columns(self, *columns: Floats) -> Matrix:
        return self.extend_dense(lambda dense: dense.with_columns(*columns))

    def centred(self, centre: Floats) -> Matrix:
        dense_part, sparse_part = self._split(centre)
        # A constant column moves into its centre. Otherwise rounding would make it seem to vary.
        minimum = self.sparse.min(axis=1).toarray()
        constant = minimum == self.sparse.max(axis=1).toarray()
        sparse, centres = self.sparse.copy(), self.centres + sparse_part - minimum * constant
        sparse.data[np.repeat(constant, np.diff(sparse.indptr))] = 0
        return replace(self, dense=self.dense.centred(dense_part), sparse=sparse, centres=centres)

    def extend_dense(self, extend: Callable[[Matrix], Matrix]) -> Matrix:
        dense = extend(self.dense)
        n_dense, n_added = self.dense.width, dense.width - self.dense.width
        order = np.r_[self.order + n_added * (self.order >= n_dense), n_dense + np.arange(n_added)]
        return Sparse.of(dense, self.sparse, self.centres, order)
