"""Optimal full matching: every unit in a set of one unit and its partners, at least total distance.

That is a minimum edge cover. If each point took its own nearest partner, a pair that instead
share one link would save nearest(a) + nearest(b) - distance(a, b). So the cover is the matching
that saves most, with every other point linked to its nearest.
"""

from dataclasses import replace

import numpy as np

from equipoise.adjust.greedy import with_replacement
from equipoise.adjust.line import Line, Pairs, lay_out, share_ties
from equipoise.adjust.matched import exclusions, matching, require_pairs
from equipoise.adjust.strata import stratified_design
from equipoise.adjust.variance import UnevenSets
from equipoise.core import Cohort, Design, Score, Terms
from equipoise.numerics.arrays import Floats, Ints, Mask, run_starts, stable_order
from equipoise.numerics.kernel import kernel
from equipoise.spec.model import Spec


def full(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    line = lay_out(cohort, terms, score, spec)
    focal, partner = pairs = cover(line)
    require_pairs(pairs, spec)
    centre = np.where(np.bincount(partner)[partner] > 1, partner, focal)
    sets = np.full(len(cohort), -1)
    sets[line.unit[focal]] = sets[line.unit[partner]] = line.unit[centre]
    design = stratified_design(cohort, score, sets, spec)
    assert design.matching
    return replace(
        design,
        excluded=exclusions(line, design.weight, "no match"),
        fit=UnevenSets(),
        matching=matching(line, pairs, design.matching.sets),
    )


def cover(line: Line) -> Pairs:
    if line.plain:
        focal, partner = _cover_line(line)
    else:
        from equipoise.adjust.assignment import cover_space

        focal, partner = cover_space(line)
    needed = _needed(focal, partner, np.bincount(np.r_[focal, partner]))
    return focal[needed], partner[needed]


def _cover_line(line: Line) -> Pairs:
    nearest, sides = np.full(len(line.unit), np.inf), []
    for seeking in (line.focal, ~line.focal):
        others = np.flatnonzero(~seeking)
        points, chosen = with_replacement(
            line.value, line.stratum, seeking, line.unit, 1, line.width
        )
        nearest[points] = np.abs(line.value[points] - line.value[others[chosen]])
        sides.append((points, chosen, others))
    # A point that ties with the other arm is covered for nothing, and saves nothing.
    apart = np.flatnonzero((nearest > 0) & np.isfinite(nearest))
    own = line.value[apart], line.stratum[apart], line.focal[apart], nearest[apart]
    low, high = (apart[end] for end in _most_saving(*own, line.width))
    shared = np.zeros(len(nearest), dtype=bool)
    shared[low] = shared[high] = True
    rest = []
    for points, chosen, others in sides:
        alone = np.flatnonzero(~shared[points])
        # Ties are shared out first, so that those of the two arms pick each other.
        alone = alone[stable_order(nearest[points[alone]] > 0)]
        alike = run_starts(line.stratum[others], line.value[others])
        rest.append(share_ties(points[alone], chosen[alone], others, alike))
    focal, partner = np.where(line.focal[low], low, high), np.where(line.focal[low], high, low)
    return np.r_[focal, rest[0][0], rest[1][1]], np.r_[partner, rest[0][1], rest[1][0]]


@kernel(steps=20)
def _most_saving(value: Floats, stratum: Ints, focal: Mask, nearest: Floats, width: float) -> Pairs:
    """The matching that saves most, as its pairs' lower and higher points, in O(n).

    Only a link across the border between two runs of one arm can save, and the points nearest to
    that border save most. So all there is to choose is how many pairs cross each border.
    """
    size = len(value)
    edges = [0]
    for point in range(1, size):
        if focal[point] != focal[point - 1] or stratum[point] != stratum[point - 1]:
            edges.append(point)
    edges.append(size)
    # At border + k: the most saved with at most k pairs across that border, and their number.
    best, pairs = np.zeros(size + len(edges)), np.zeros(size + len(edges), dtype=np.int64)
    for run in range(1, len(edges) - 1):
        start, border, end = edges[run - 1], edges[run], edges[run + 1]
        here, earlier = border + run, start + run - 1
        best[here] = best[earlier + border - start]
        room = border - start if stratum[border] == stratum[start] else 0
        saved, reach = 0.0, start
        for count in range(1, end - border + 1):
            at = here + count
            best[at], pairs[at] = best[at - 1], pairs[at - 1]
            high, low = border + count - 1, border - count
            while reach < border and value[high] - value[reach] > width:
                reach += 1
            room = min(room, count - 1 + border - reach)
            if count <= room:
                saved += nearest[low] + nearest[high] - (value[high] - value[low])
                total = saved + best[earlier + low - start]
                if total > best[at]:
                    best[at], pairs[at] = total, count
    found, links, taken = np.empty((2, size // 2), dtype=np.int64), 0, 0
    for run in range(len(edges) - 2, 0, -1):
        taken = pairs[edges[run + 1] + run - taken]
        for offset in range(taken):
            found[0, links], found[1, links] = edges[run] - taken + offset, edges[run] + offset
            links += 1
    return found[0, :links], found[1, :links]


@kernel(steps=5)
def _needed(focal: Ints, partner: Ints, degree: Ints) -> Mask:
    """Drop links whose two ends are both covered otherwise; in an optimum they have no length."""
    needed = np.ones(len(focal), dtype=np.bool_)
    for link in range(len(focal) - 1, -1, -1):
        if degree[focal[link]] > 1 and degree[partner[link]] > 1:
            needed[link] = False
            degree[focal[link]] -= 1
            degree[partner[link]] -= 1
    return needed
