"""Optimal full matching: sets of one unit and its partners that hold all, at least total distance.

That is a minimum edge cover. Suppose that each point were linked to its nearest in the other arm.
Two points a and b that share one link instead save nearest(a) + nearest(b) - distance(a, b). So the
cover is the matching that saves most, with every other point linked to its nearest.
"""

from dataclasses import replace

import numpy as np

from equipoise.adjust.greedy import match_with_replacement
from equipoise.adjust.line import Line, Pairs, concatenate_pairs, lay_out, share_ties
from equipoise.adjust.matched import as_matching, exclusions, require_pairs
from equipoise.adjust.strata import stratified_design
from equipoise.adjust.variance import UnevenSets
from equipoise.core import Cohort, Design, Score, Terms
from equipoise.numerics.arrays import Floats, Ints, Mask, run_starts, stable_order
from equipoise.numerics.kernel import kernel
from equipoise.spec.model import Spec


def full(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    line = lay_out(cohort, terms, score, spec)
    focal, partner = minimum_edge_cover(line)
    require_pairs(len(focal), spec)
    # The links of a set form a star, and the unit at its centre gives the set its number.
    centre = np.where(np.bincount(partner)[partner] > 1, partner, focal)
    sets = np.full(len(cohort), -1)
    sets[line.unit[focal]] = sets[line.unit[partner]] = line.unit[centre]
    design = stratified_design(cohort, score, sets, spec)
    assert design.matching
    return replace(
        design,
        excluded=exclusions(line, design.weight, both_arms=True),
        fit=UnevenSets(),
        matching=as_matching(line, focal, partner, design.matching.sets),
    )


def minimum_edge_cover(line: Line) -> Pairs:
    """Link every point that has a possible partner, in stars, at the least total distance."""
    if line.is_one_dimensional:
        focal, partner = _edge_cover_on_line(line)
    else:
        from equipoise.adjust.assignment import edge_cover_by_assignment

        focal, partner = edge_cover_by_assignment(line)
    needed = _needed_links(focal, partner, np.bincount(np.r_[focal, partner]))
    return focal[needed], partner[needed]


def _edge_cover_on_line(line: Line) -> Pairs:
    logit, stratum = line.logit, line.stratum
    nearest_distance, nearest_links = np.full(len(line), np.inf), []
    for arm in (line.focal, ~line.focal):
        other_arm = np.flatnonzero(~arm)
        points, chosen = match_with_replacement(logit, stratum, arm, line.unit, 1, line.caliper)
        nearest_distance[points] = np.abs(logit[points] - logit[other_arm[chosen]])
        nearest_links.append((points, chosen, other_arm))

    # A point that ties with the other arm is covered at no cost, so it can save nothing.
    untied = np.flatnonzero((nearest_distance > 0) & np.isfinite(nearest_distance))
    focal, partner = _max_saving_matching(
        logit[untied], stratum[untied], line.focal[untied], nearest_distance[untied], line.caliper
    )
    focal, partner = untied[focal], untied[partner]
    covered = np.zeros(len(line), dtype=bool)
    covered[focal] = covered[partner] = True

    remaining = []
    for points, chosen, other_arm in nearest_links:
        links = np.flatnonzero(~covered[points])
        # Tied points are dealt first, so that those of the two arms pick each other.
        links = links[stable_order(nearest_distance[points[links]] > 0)]
        tie_starts = run_starts(stratum[other_arm], logit[other_arm])
        remaining.append(share_ties(points[links], chosen[links], other_arm, tie_starts))
    from_focal, from_partners = remaining
    return concatenate_pairs([(focal, partner), from_focal, from_partners[::-1]])


@kernel(steps=20)
def _max_saving_matching(
    logit: Floats, stratum: Ints, focal: Mask, nearest_distance: Floats, caliper: float
) -> Pairs:
    """Find the matching that saves most, by dynamic programming in O(n).

    The line falls into runs of points of one arm. Only a link across the border between two runs
    can save anything, and the points nearest to that border save most. So all there is to choose
    is how many pairs cross each border, given that a run's two borders must share its points.
    """
    size = len(logit)
    borders = [0]
    for point in range(1, size):
        if focal[point] != focal[point - 1] or stratum[point] != stratum[point - 1]:
            borders.append(point)
    borders.append(size)
    # Run r has an entry at borders[r] + r + k for each k from 0 to its length. It gives the most
    # that can be saved so far with at most k pairs across its left border, and how many that takes.
    best_saving = np.zeros(size + len(borders))
    best_count = np.zeros(size + len(borders), dtype=np.int64)
    for run in range(1, len(borders) - 1):
        start, border, stop = borders[run - 1], borders[run], borders[run + 1]
        entries, previous_entries = border + run, start + run - 1
        best_saving[entries] = best_saving[previous_entries + border - start]
        max_count = border - start if stratum[border] == stratum[start] else 0
        saving, first_in_caliper = 0.0, start
        for count in range(1, stop - border + 1):
            entry = entries + count
            best_saving[entry], best_count[entry] = best_saving[entry - 1], best_count[entry - 1]
            low, high = border - count, border + count - 1
            while first_in_caliper < border and logit[high] - logit[first_in_caliper] > caliper:
                first_in_caliper += 1
            max_count = min(max_count, count - 1 + border - first_in_caliper)
            if count <= max_count:
                distance = logit[high] - logit[low]
                saving += nearest_distance[low] + nearest_distance[high] - distance
                total = saving + best_saving[previous_entries + low - start]
                if total > best_saving[entry]:
                    best_saving[entry], best_count[entry] = total, count

    # Going backwards, each border may use the points that the one on its right has left over.
    link_focal, link_partner = np.empty((2, size // 2), dtype=np.int64)
    n_links = count = 0
    for run in range(len(borders) - 2, 0, -1):
        count = best_count[borders[run + 1] + run - count]
        for high in range(borders[run], borders[run] + count):
            low = high - count
            link_focal[n_links], link_partner[n_links] = (low, high) if focal[low] else (high, low)
            n_links += 1
    return link_focal[:n_links], link_partner[:n_links]


@kernel(steps=5)
def _needed_links(focal: Ints, partner: Ints, degree: Ints) -> Mask:
    """Drop each link whose two ends both have another. In an optimum, such a link has length 0."""
    needed = np.ones(len(focal), dtype=np.bool_)
    for link in range(len(focal) - 1, -1, -1):
        if degree[focal[link]] > 1 and degree[partner[link]] > 1:
            needed[link] = False
            degree[focal[link]] -= 1
            degree[partner[link]] -= 1
    return needed
