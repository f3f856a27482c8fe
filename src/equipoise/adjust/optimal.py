"""Optimal pair matching: the most pairs, then the least total distance."""

from collections.abc import Callable

import numpy as np

from equipoise.adjust.joins import least_total
from equipoise.adjust.line import Line, Pairs, in_rounds, lay_out, windows
from equipoise.adjust.matched import matched_design
from equipoise.adjust.nearest import nearest
from equipoise.core import Cohort, Design, Score, Terms
from equipoise.numerics.arrays import Ints
from equipoise.spec.model import Spec


def optimal(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    if spec.match.replace:
        return nearest(cohort, terms, score, spec)  # nobody competes, so the nearest is optimal
    line = lay_out(cohort, terms, score, spec)
    return matched_design(cohort, line, optimal_pairs(line, spec.match.ratio), spec)


def optimal_pairs(line: Line, ratio: int) -> Pairs:
    """1:k is one joint optimum in each stratum where every unit can have k; elsewhere, rounds."""
    if line.plain:
        solve: Callable[[Line], Pairs] = _on_line
    else:
        from equipoise.adjust.assignment import least_total_in_space as solve
    if ratio == 1:
        return solve(line)
    strata = line.stratum.max() + 1
    seeking, pool = (
        np.bincount(line.stratum[arm], minlength=strata) for arm in (line.focal, ~line.focal)
    )
    joint = np.isinf(line.width) & (pool >= ratio * seeking)[line.stratum]
    # A focal point that stands k times over takes k partners.
    copies: Ints = np.repeat(np.arange(len(joint)), joint * np.where(line.focal, ratio, 1))
    focal, partner = solve(line.take(copies)) if len(copies) else (copies, copies)
    later = in_rounds(line, ratio, solve, among=~joint)
    return np.r_[copies[focal], later[0]], np.r_[copies[partner], later[1]]


def _on_line(line: Line) -> Pairs:
    return least_total(line.value, line.focal, *windows(line.value, line.stratum, line.width))
