"""A model matrix that is made from its inputs a block of rows at a time. They may be on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from equipoise.numerics.arrays import Floats, Ints, Positions
from equipoise.numerics.matrix import PARTITION, Matrix
from equipoise.numerics.stored import Column, selecting

_MOST_HELD = 20_000_000  # cells


@dataclass(frozen=True)
class Piece:
    """Adjacent columns of a matrix, as a function of the same rows of some inputs."""

    width: int
    fill: Callable[..., object]  # (out, *inputs), all transposed; it holds nothing row by row
    inputs: tuple[Column | Matrix, ...]


@dataclass(frozen=True)
class Generated(Matrix):
    _pieces: tuple[Piece, ...]
    _height: int

    @classmethod
    def of(cls, pieces: Sequence[Piece], height: int) -> "Generated":
        return cls(np.empty((sum(at.width for at in pieces), 0)), tuple(pieces), height)

    @property
    def height(self) -> int:
        return self._height

    @property
    def on_disk(self) -> bool:
        inputs = (own for piece in self._pieces for own in piece.inputs)
        return any(own.on_disk if isinstance(own, Matrix) else callable(own) for own in inputs)

    def held_if_small(self) -> Matrix:
        """Of a table on disk, only a sample is held."""
        long = self.on_disk and self.height > 2 * PARTITION
        return self if long or self.height * self.width > _MOST_HELD else Matrix(self.block())

    def times(self, coefficients: Floats) -> Floats:
        return self._joined(lambda part: part.times(coefficients))

    def times_by(self, coefficients: Floats, group: Ints) -> Floats:
        return self._joined(lambda part, own: part.times_by(coefficients, own), group)

    def times_keeping_ties(self, coefficients: Floats) -> Floats:
        return self._joined(lambda part: part.times_keeping_ties(coefficients))

    def cross(self, values: Floats) -> Floats:
        return self._summed(Matrix.cross, values)

    def column(self, term: int) -> Floats:
        return self._chosen(np.array([term])).block()[0]

    def block(self, units: Positions = slice(None)) -> Floats:
        made, first = np.empty((self.width, _count(units, self.height))), 0
        for piece in self._pieces:
            given = (
                at.block(units) if isinstance(at, Matrix) else at[units] for at in piece.inputs
            )
            piece.fill(made[first : (first := first + piece.width)], *given)
        return made

    def rows(self, units: Positions) -> Matrix:
        return self._unread(units).held_if_small()

    def columns(self, terms: Positions) -> Matrix:
        return self._chosen(np.arange(self.width)[terms])

    def beside(self, *columns: Floats) -> Matrix:
        return extended(self, [Piece(1, np.copyto, (own,)) for own in columns])

    def less(self, centre: Floats) -> Matrix:
        def fill(out: Floats, values: Floats) -> None:
            np.subtract(values, centre[:, None], out=out)

        return Generated.of([Piece(self.width, fill, (self,))], self.height)

    def _chosen(self, terms: Ints) -> "Generated":
        if len(self._pieces) == self.width:
            return Generated.of([self._pieces[at] for at in terms], self.height)

        def fill(out: Floats, values: Floats) -> None:
            values.take(terms, axis=0, out=out)

        return Generated.of([Piece(len(terms), fill, (self,))], self.height)

    def _unread(self, units: Positions) -> "Generated":
        select = selecting(units)
        return self._with_inputs(
            lambda own: own._unread(units) if isinstance(own, Matrix) else select(own),
            _count(units, self.height),
        )

    def _read(self) -> Matrix:
        def read(own: Column | Matrix) -> Column | Matrix:
            return own._read() if isinstance(own, Matrix) else own[:]

        return self._with_inputs(read, self.height)

    def _with_inputs(self, change: Callable[[Any], Any], height: int) -> "Generated":
        """An input that several pieces share is changed once."""
        inputs = {id(own): own for piece in self._pieces for own in piece.inputs}
        changed = {key: change(own) for key, own in inputs.items()}
        pieces = [
            Piece(at.width, at.fill, tuple(changed[id(own)] for own in at.inputs))
            for at in self._pieces
        ]
        return Generated.of(pieces, height)


def extended(matrix: Matrix, pieces: Sequence[Piece]) -> Matrix:
    """With further columns, which are made when they are needed unless they add little."""

    def extend(dense: Matrix) -> Matrix:
        if isinstance(dense, Generated):
            return Generated.of([*dense._pieces, *pieces], dense.height)
        whole = Generated.of([Piece(dense.width, np.copyto, (dense,)), *pieces], dense.height)
        return Matrix(whole.block()) if whole.width < 1.5 * dense.width else whole.held_if_small()

    return matrix.with_dense(extend)


def _count(units: Positions, height: int) -> int:
    if isinstance(units, slice):
        return len(range(height)[units])
    return int(np.count_nonzero(units)) if units.dtype == bool else len(units)
