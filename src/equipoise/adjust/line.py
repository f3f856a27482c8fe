"""The units that can be matched, laid out along the score."""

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

# Links between points of a line: the focal points, and their partners.
Pairs = tuple[Ints, Ints]


@dataclass(frozen=True)
class Line:
    """Points sorted by stratum, then logit, then the cohort's seeded order."""

    unit: Ints  # position in the cohort
    value: Floats
    stratum: Ints
    focal: Mask  # in the arm that partners are sought for
    width: float  # of the caliper; infinite for none
    space: Floats | None = None  # a row for each point, when the distance is Mahalanobis's
    box: Floats | None = None  # a row for each point, of the columns in match.within
    reach: Floats = field(default_factory=lambda: np.empty(0))  # how far partners may differ there

    @property
    def plain(self) -> bool:
        """Whether a point's place on the line says all."""
        return self.space is None and self.box is None

    def mirrored(self) -> "Line":
        return replace(self, focal=~self.focal)

    def take(self, points: Ints) -> "Line":
        space = None if self.space is None else self.space[points]
        unit, value, stratum = self.unit[points], self.value[points], self.stratum[points]
        box = None if self.box is None else self.box[points]
        return Line(unit, value, stratum, self.focal[points], self.width, space, box, self.reach)

    def distance(self, pairs: Pairs) -> Floats:
        if self.space is None:
            return np.abs(self.value[pairs[0]] - self.value[pairs[1]])
        return np.sqrt(sum(((axis[pairs[0]] - axis[pairs[1]]) ** 2 for axis in self.space.T), 0.0))


def lay_out(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Line:
    match = spec.match
    unit = stable_order(score.logit)
    value = score.logit[unit]
    finite = slice(np.searchsorted(value, -np.inf, "right"), np.searchsorted(value, np.inf))
    unit, value = unit[finite], value[finite]
    width = np.inf if match.caliper is None else match.caliper * float(value.std(ddof=1))
    limited = {name: cohort.columns[name] for name in spec.within}
    # As under match.exact, a missing value goes with missing values only.
    gaps = [np.isnan(own) for own in limited.values() if np.isnan(own).any()]
    parted = match.exact or gaps
    stratum = (
        exact_strata(cohort, match.exact, match, apart=gaps)[unit]
        if parted
        else np.zeros_like(unit)
    )
    focal = cohort.treatment.codes[unit] == (ESTIMANDS[spec.estimand].arm or 0)
    curved = match.distance == "mahalanobis" and "match.distance" in METHODS[spec.method].options
    line = Line(
        unit, value, stratum, focal, width, _whitened(cohort, terms)[unit] if curved else None
    )
    if limited:
        box = np.nan_to_num(np.column_stack([own[unit] for own in limited.values()]))
        # The bound is inclusive, also where 0.4 - 0.1 rounds to over 0.3.
        reach = np.array(list(spec.within.values())) + 4 * np.spacing(np.abs(box).max(axis=0))
        line = replace(line, box=box, reach=reach)
    return line.take(stable_order(line.stratum)) if parted else line


def _whitened(cohort: Cohort, terms: Terms) -> Floats:
    """Coordinates in which the covariates' pooled within-arm covariance is the identity."""
    matrix = terms.matrix.columns(terms.plain_columns())
    if not matrix.width:
        return np.zeros((len(cohort), 1))
    arms = map(matrix.block, cohort.arms)
    within = sum(Matrix(arm - arm.mean(axis=1, keepdims=True)).gram() for arm in arms)
    values, vectors = np.linalg.eigh(within / np.maximum(len(cohort) - 2, 1))
    # The symmetric root stays nearest to the covariates' own axes, along which a tree splits best.
    root = (vectors / np.sqrt(values.clip(1e-12))) @ vectors.T
    return np.column_stack([matrix.times_keeping_ties(row) for row in root])


@kernel(steps=10)
def windows(value: Floats, stratum: Ints, width: float) -> tuple[Ints, Ints]:
    """For each point, the first that it may be linked with, and one past the last."""
    first, last = np.empty((2, len(value)), dtype=np.int64)
    low = high = 0
    for point in range(len(value)):
        while stratum[low] != stratum[point] or value[point] - value[low] > width:
            low += 1
        while (
            high < len(value)
            and stratum[high] == stratum[point]
            and value[high] - value[point] <= width
        ):
            high += 1
        first[point], last[point] = low, high
    return first, last


def in_rounds(
    line: Line, ratio: int, match_once: Callable[[Line], Pairs], among: Mask | None = None
) -> Pairs:
    """k:1 as k rounds of 1:1, each on the partners left and the points that found one before."""
    points = np.arange(len(line.unit)) if among is None else np.flatnonzero(among)
    found = [(points[:0], points[:0])]
    while len(points) and len(found) <= ratio:
        focal, partner = match_once(line.take(points))
        found.append((points[focal], points[partner]))
        stays = ~line.focal[points]
        stays[focal], stays[partner] = True, False
        points = points[stays] if len(focal) else points[:0]
    return np.concatenate([pair[0] for pair in found]), np.concatenate([pair[1] for pair in found])


def queue(line: Line, cohort: Cohort, order: str) -> Ints:
    """The focal points, in the order in which they choose."""
    points = np.flatnonzero(line.focal)
    # Sorting numbers that carry their point along is faster than an argsort.
    keys = cohort.row[line.unit[points]] if order == "data" else line.unit[points]
    points = np.sort(keys << 32 | points) & 0xFFFFFFFF
    return points[stable_order(-line.value[points])] if order == "largest" else points


def share_ties(choosers: Ints, chosen: Ints, members: Ints, starts: Ints) -> Pairs:
    """Spread links evenly over interchangeable partners, so that ties cost no sample size.

    `members[starts[g]:starts[g + 1]]` are alike, and `chosen` holds positions in `members`.
    A chooser's links must be adjacent; it then gets no member twice.
    """
    group = np.repeat(np.arange(len(starts) - 1), np.diff(starts))[chosen]
    order = stable_order(group)
    group = group[order]
    firsts = run_starts(group)
    turn = np.arange(len(group)) - np.repeat(firsts[:-1], np.diff(firsts))
    return choosers[order], members[starts[group] + turn % np.diff(starts)[group]]
