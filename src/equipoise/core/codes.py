"""Codes, such as diagnoses, of which each unit holds a few among thousands."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from equipoise.numerics.arrays import Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Codes:
    columns: list[str]  # The column that each code came from.
    labels: list[str]
    starts: Ints  # The units with code k are holders[starts[k] : starts[k + 1]].
    holders: NDArray[np.int32]
    size: int  # The number of units in the cohort.

    def matrix(self) -> "csr_array":
        """Return the indicators, with a row for each code and a column for each unit."""
        from scipy.sparse import csr_array

        entries = np.ones(len(self.holders)), self.holders, self.starts.astype(np.int32)
        return csr_array(entries, shape=(len(self.labels), self.size))

    def take(self, units: Ints) -> "Codes":
        part = self.matrix()[:, units]
        return replace(
            self, starts=part.indptr.astype(np.int64), holders=part.indices, size=len(units)
        )
