"""Symmetric systems of equations."""

from collections.abc import Callable

import numpy as np

from equipoise.numerics.arrays import Floats, Ints

WIDE = 150  # columns; from here the cubic and quadratic steps are most of the time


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
