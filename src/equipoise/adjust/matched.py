"""From the pairs that a matcher found to a Design."""

import numpy as np

from equipoise.adjust.line import Line, Pairs
from equipoise.adjust.sampling import in_population
from equipoise.adjust.variance import DisjointSets, SharedPartners
from equipoise.core import ESTIMANDS, Attrition, Cohort, Design, Fit, Links, Matching
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats, Ints, run_starts, stable_order, sum_by
from equipoise.spec.model import Spec


def matched_design(cohort: Cohort, line: Line, pairs: Pairs, spec: Spec) -> Design:
    """A set is a focal unit with its partners, who share out its weight."""
    require_pairs(pairs, spec)
    focal, partner = line.unit[pairs[0]], line.unit[pairs[1]]
    partners = np.bincount(focal, minlength=len(cohort))
    weight = sum_by(partner, 1 / partners[focal], len(cohort)) + (partners > 0)
    sets = np.where(partners > 0, np.cumsum(partners > 0) - 1, -1)
    if spec.estimand != "ATE":  # where every unit has a set of its own
        sets[partner[::-1]] = sets[focal[::-1]]  # a reused partner shows its first set
    logit = np.zeros(len(cohort))
    logit[line.unit] = line.value
    weight = in_population(cohort, weight, sets, logit, ESTIMANDS[spec.estimand])
    fit: Fit = DisjointSets()
    if spec.match.replace:
        fit = SharedPartners(focal, partner, _neighbours(line, pairs[1], len(cohort)))
    return Design(
        ESTIMANDS[spec.estimand],
        weight,
        exclusions(line, weight, "no match" if spec.estimand == "ATE" else "not needed"),
        fit,
        matching(line, pairs, sets),
        notes=_shortage(cohort, line, partners, spec),
    )


def require_pairs(pairs: Pairs, spec: Spec) -> None:
    if not len(pairs[0]):
        shared = " and the same match.exact" if spec.match.exact else ""
        shared += " and match.within" * bool(spec.within)
        raise DesignError(
            "No pair was found: no treated unit has a control within match.caliper "
            f"({spec.match.caliper}){shared}. Loosen that, or use fewer covariates."
        )


def matching(line: Line, pairs: Pairs, sets: Ints) -> Matching:
    """The treated come first in a cohort."""
    one, other = (line.unit[end] for end in pairs)
    links = Links(np.minimum(one, other), np.maximum(one, other), line.distance(pairs))
    return Matching(sets, links, None if np.isinf(line.width) else line.width)


def exclusions(line: Line, weight: Floats, spare_partner: str) -> Attrition:
    off_line, seeking = np.ones(len(weight), dtype=bool), np.zeros(len(weight), dtype=bool)
    off_line[line.unit], seeking[line.unit] = False, line.focal
    steps = {"no overlap": off_line, "no match": seeking & (weight == 0)}
    return Attrition.of(len(weight), steps | {spare_partner: weight == 0})


def _neighbours(line: Line, used: Ints, size: int) -> Ints:
    """For each partner that is used, the nearest other one in its arm; -1 for all other units."""
    neighbour, taken = np.full(size, -1), np.bincount(used, minlength=len(line.unit)) > 0
    for points in (np.flatnonzero(taken & side) for side in (line.focal, ~line.focal)):
        if len(points):
            neighbour[line.unit[points]] = line.unit[points[_nearest_other(line, points)]]
    return neighbour


def _nearest_other(line: Line, points: Ints) -> Ints:
    own = np.arange(len(points))
    if len(points) == 1:
        other = own
    elif line.space is None:
        gaps = np.r_[np.inf, np.diff(line.value[points]), np.inf]
        gaps[1:-1][np.diff(line.stratum[points]) != 0] = np.finfo(float).max
        other = own + np.where(gaps[:-1] <= gaps[1:], -1, 1)
    else:
        from scipy.spatial import KDTree

        # A tree cannot split equal points, so it gets one of each; they neighbour each other.
        places, kind = np.unique(line.space[points], axis=0, return_inverse=True)
        order = stable_order(kind)
        starts = run_starts(kind[order])
        nearby = KDTree(places).query(places, 2, eps=1)[1][:, 1] % len(places)
        other = np.empty_like(own)
        other[order] = np.roll(order, -1)
        other[order[starts[1:] - 1]] = order[
            starts[np.where(np.diff(starts) > 1, own[: len(places)], nearby)]
        ]
    return other


def _shortage(cohort: Cohort, line: Line, partners: Ints, spec: Spec) -> list[str]:
    seekers, others = cohort.treatment.plurals[:: -1 if ESTIMANDS[spec.estimand].arm else 1]
    seeking, ratio = int(line.focal.sum()), spec.match.ratio
    pool = len(line.focal) - seeking
    notes = []
    if pool < seeking * ratio and not spec.match.replace:
        notes.append(
            f"There are too few {others}: {pool:,} for {seeking:,} {seekers} at {ratio}:1. "
            "Set match.replace to true, or use a weighting method."
        )
    if short := np.count_nonzero((partners > 0) & (partners < ratio)):
        notes.append(f"{short:,} units found fewer than {ratio} partners; they are kept.")
    return notes
