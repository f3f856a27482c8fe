"""Solvers for symmetric systems of linear equations, which may be singular."""

from collections.abc import Callable

import numpy as np

from equipoise.numerics.arrays import Floats, Ints

WIDE = 150  # From this many columns, the quadratic and cubic steps take most of the time.


def solve(square: Floats, right_side: Floats) -> Floats:
    """Solve a positive semi-definite system, ignoring the directions in which it is singular."""
    return solver(square)(right_side)


def invert(square: Floats) -> Floats:
    """Return a generalised inverse of a positive semi-definite matrix."""
    return solve(square, np.eye(len(square)))


def solver(square: Floats) -> Callable[[Floats], Floats]:
    """Factorise a system once, and return a function that does `solve` for any right side.

    The system is scaled to a unit diagonal, so the terms' units do not decide what is singular.
    """
    scale = np.sqrt(np.diag(square))
    scale[scale == 0] = 1
    scaled = square / np.outer(scale, scale)
    if len(square) <= WIDE:
        eigenvalues, eigenvectors = np.linalg.eigh(scaled)
        positive = eigenvalues > 1e-13 * eigenvalues[-1]
        vectors = eigenvectors[:, positive] / scale[:, None]
        return lambda right_side: (vectors / eigenvalues[positive]) @ (vectors.T @ right_side)
    # Pivoted Cholesky takes a tenth of the time, and gives redundant columns a coefficient of 0.
    from scipy.linalg import lapack

    factor, pivots, rank, _ = lapack.dpstrf(scaled.T, tol=1e-11, lower=True, overwrite_a=True)
    basis, factor = pivots[:rank] - 1, np.asfortranarray(factor[:rank, :rank])

    def solve_by_cholesky(right_side: Floats) -> Floats:
        solution = np.zeros(right_side.shape)
        if rank:
            solution[basis] = lapack.dpotrs(factor, (right_side.T / scale).T[basis], lower=True)[0]
        return (solution.T / scale).T

    return solve_by_cholesky


def solve_positive_definite(
    square: Floats, right_side: Floats, variances: bool = False
) -> tuple[Floats, Floats]:
    """Solve a positive definite system. With `variances`, also return its inverse's diagonal."""
    from scipy.linalg import lapack

    factor, failed = lapack.dpotrf(square.T, lower=True, clean=True)
    if failed:  # The ridge that made it definite was lost in rounding.
        inverse = invert(square)
        return inverse @ right_side, np.diag(inverse)
    solution = lapack.dpotrs(factor, right_side, lower=True)[0]
    if not variances:
        return solution, np.zeros(len(square))
    inverse_factor = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return solution, np.einsum("ij,ij->j", inverse_factor, inverse_factor)


def independent_columns(gram: Floats) -> Ints:
    """Return the columns that are not linear combinations of earlier ones, from their Gram matrix.

    This is Cholesky's factorisation without pivoting. A column's pivot is its residual sum of
    squares on the earlier columns, and a column with almost none is skipped.
    """
    factor = np.zeros_like(gram)
    columns = []
    for start in range(0, len(gram), 64):
        block = slice(start, start + 64)  # One product removes what all earlier blocks explain.
        for term, row in enumerate(gram[block] - factor[:start, block].T @ factor[:start], start):
            residual = row - factor[start:term, term] @ factor[start:term]
            if residual[term] > 1e-10 * gram[term, term]:
                factor[term] = residual / np.sqrt(residual[term])
                columns.append(term)
    return np.array(columns, dtype=np.int64)
