"""The flexible features of a cohort's terms, and the units that a model learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equipoise.core import Terms
from equipoise.learners.expansion import Expansion, InputColumn
from equipoise.learners.features import Features
from equipoise.numerics.arrays import Ints, Mask

# A model learns from at most this many units of an arm. Its error is then far under what the
# weights remove, and the estimate's error is the product of the two.
MAX_TRAINING_UNITS = 60_000
_MAX_RANKED_UNITS = 50_000


@dataclass(frozen=True, eq=False)
class CohortTerms(Terms):
    """Terms that expand into their features once, when a step first asks for them."""

    groups: list[slice]  # Each treatment group is in random order, so its start is a sample.

    @cached_property
    def features(self) -> Features:
        samples = [
            np.arange(group.start, min(group.stop, group.start + _MAX_RANKED_UNITS))
            for group in self.groups
        ]
        return Expansion.fit(self.matrix, self._input_columns(), samples).apply(self.matrix)

    def _input_columns(self) -> list[InputColumn]:
        """Describe the terms for `Expansion`. One with a single value per cluster stays linear."""
        columns, variables = [], dict[object, int]()
        for term in sorted(self.terms, key=lambda term: term.column):
            column = InputColumn(
                position=term.column,
                variable=variables.setdefault((term.sources, term.extra), len(variables) + 1),
                prevalence=term.mean if term.binary else None,
                stays_linear=not term.sd or term.extra or term.cluster_level,
                is_redundant=term.column >= self.rank,
            )
            columns.append(column)
        return columns


def flexible_features(terms: Terms) -> Features:
    assert isinstance(terms, CohortTerms)
    return terms.features


def training_units(eligible: Mask, group: slice, limit: int = MAX_TRAINING_UNITS) -> Ints:
    """Return a random sample of a treatment group's eligible units: the first so many."""
    return group.start + np.flatnonzero(eligible[group])[:limit]
