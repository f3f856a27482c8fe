"""The units that can be matched, as points on a line along the logit of the propensity score.

A point is a position on that line. The focal points are those for which partners are sought, as
the treated are for the ATT. A link joins a focal point to one of its partners.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from equipoise.adjust.strata import exact_strata
from equipoise.core import ESTIMANDS, Cohort, Score, Terms
from equipoise.numerics.arrays import Floats, Ints, Mask, run_starts, stable_order
from equipoise.numerics.kernel import kernel
from equipoise.numerics.matrix import Matrix
from equipoise.spec.methods import METHODS
from equipoise.spec.model import Spec

Pairs = tuple[Ints, Ints]  # each link's focal point, and its partner


@dataclass(frozen=True)
class Line:
    """Points sorted by stratum, then by logit, then in the cohort's seeded order."""

    unit: Ints  # each point's position in the cohort
    logit: Floats
    stratum: Ints
    focal: Mask
    caliper: float  # on the logit scale; infinite if there is none
    coordinates: Floats | None = None  # in which the Mahalanobis distance is Euclidean
    within: Floats | None = None  # each point's values of the columns in match.within
    tolerance: Floats = field(default_factory=lambda: np.empty(0))  # for each of those columns

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def is_one_dimensional(self) -> bool:
        """Whether the logit and the stratum alone decide who may be matched, and how closely."""
        return self.coordinates is None and self.within is None

    def take(self, points: Ints) -> "Line":
        return replace(
            self,
            unit=self.unit[points],
            logit=self.logit[points],
            stratum=self.stratum[points],
            focal=self.focal[points],
            coordinates=None if self.coordinates is None else self.coordinates[points],
            within=None if self.within is None else self.within[points],
        )

    def distance(self, focal: Ints, partner: Ints) -> Floats:
        if self.coordinates is None:
            return np.abs(self.logit[focal] - self.logit[partner])
        return np.sqrt(sum((axis[focal] - axis[partner]) ** 2 for axis in self.coordinates.T))

    def windows(self) -> tuple[Ints, Ints]:
        """Return the start and stop of the points inside each point's stratum and caliper."""
        return _windows(self.logit, self.stratum, self.caliper)


def lay_out(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Line:
    """Put the units whose logit is finite on a line, with all that restricts their matching."""
    match = spec.match
    unit = stable_order(score.logit)
    logit = score.logit[unit]
    finite = slice(np.searchsorted(logit, -np.inf, "right"), np.searchsorted(logit, np.inf))
    unit, logit = unit[finite], logit[finite]
    caliper = np.inf if match.caliper is None else match.caliper * float(logit.std(ddof=1))
    focal = cohort.treatment.group_of_unit[unit] == (ESTIMANDS[spec.estimand].arm or 0)
    line = Line(unit, logit, np.zeros_like(unit), focal, caliper)
    if match.distance == "mahalanobis" and "match.distance" in METHODS[spec.method].options:
        line = replace(line, coordinates=_whitened_covariates(cohort, terms)[unit])
    within_columns = [cohort.columns[name] for name in spec.within]
    if within_columns:
        within = np.nan_to_num(np.column_stack([column[unit] for column in within_columns]))
        # The limit is inclusive, even where 0.4 - 0.1 rounds to more than 0.3.
        rounding = 4 * np.spacing(np.abs(within).max(axis=0))
        line = replace(line, within=within, tolerance=list(spec.within.values()) + rounding)
    # As under match.exact, a missing value is matched with missing values only.
    missing = [np.isnan(column) for column in within_columns if np.isnan(column).any()]
    if not match.exact and not missing:
        return line
    line = replace(line, stratum=exact_strata(cohort, match.exact, match, flags=missing)[unit])
    return line.take(stable_order(line.stratum))


def _whitened_covariates(cohort: Cohort, terms: Terms) -> Floats:
    """Return coordinates in which the covariates' pooled within-arm covariance is the identity."""
    matrix = terms.matrix.columns(terms.plain_columns())
    if not matrix.width:
        return np.zeros((len(cohort), 1))
    arms = map(matrix.block, cohort.arms)
    scatter = sum(Matrix(arm - arm.mean(axis=1, keepdims=True)).gram() for arm in arms)
    eigenvalues, eigenvectors = np.linalg.eigh(scatter / np.maximum(len(cohort) - 2, 1))
    # The symmetric root stays nearest to the covariates' axes, along which a k-d tree splits best.
    inverse_root = (eigenvectors / np.sqrt(eigenvalues.clip(1e-12))) @ eigenvectors.T
    return np.column_stack([matrix.times_keeping_ties(row) for row in inverse_root])


@kernel(steps=10)
def _windows(logit: Floats, stratum: Ints, caliper: float) -> tuple[Ints, Ints]:
    starts, stops = np.empty((2, len(logit)), dtype=np.int64)
    start = stop = 0
    for point in range(len(logit)):
        while stratum[start] != stratum[point] or logit[point] - logit[start] > caliper:
            start += 1
        while (
            stop < len(logit)
            and stratum[stop] == stratum[point]
            and logit[stop] - logit[point] <= caliper
        ):
            stop += 1
        starts[point], stops[point] = start, stop
    return starts, stops


def concatenate_pairs(parts: list[Pairs]) -> Pairs:
    focal, partners = zip(*parts, strict=True)
    return np.concatenate(focal), np.concatenate(partners)


def match_in_rounds(
    line: Line, points: Ints, ratio: int, match_one_to_one: Callable[[Line], Pairs]
) -> Pairs:
    """Match these points k:1 by k rounds of 1:1.

    A round takes the partners that are still free, and the focal points matched in the last one.
    """
    rounds = [(points[:0], points[:0])]
    for _ in range(ratio):
        if not line.focal[points].any():
            break
        focal, partner = match_one_to_one(line.take(points))
        rounds.append((points[focal], points[partner]))
        in_next_round = ~line.focal[points]
        in_next_round[focal], in_next_round[partner] = True, False
        points = points[in_next_round]
    return concatenate_pairs(rounds)


def share_ties(focal: Ints, chosen: Ints, partners: Ints, tie_starts: Ints) -> Pairs:
    """Deal links in turn to interchangeable partners, so that ties cost no effective sample size.

    `partners[tie_starts[k]:tie_starts[k + 1]]` are tied, and `chosen` has positions in `partners`.
    A focal point's links must be adjacent. It then gets no partner twice.
    """
    tie_sizes = np.diff(tie_starts)
    tie = np.repeat(np.arange(len(tie_sizes)), tie_sizes)[chosen]
    order = stable_order(tie)
    tie = tie[order]
    first_links = run_starts(tie)
    turn = np.arange(len(tie)) - np.repeat(first_links[:-1], np.diff(first_links))
    return focal[order], partners[tie_starts[tie] + turn % tie_sizes[tie]]
