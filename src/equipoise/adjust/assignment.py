"""Optimal and full matching as assignment problems, for SciPy's sparse solver.

This serves the Mahalanobis distance and match.within, for which sorting by the logit is not enough.
"""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from equipoise.adjust.line import Line, Pairs, concatenate_pairs
from equipoise.numerics.arrays import Floats, Ints
from equipoise.spec import limits

_MAX_COST = 1e9  # The solver can cycle on floats that nearly tie, so it gets integers up to this.


def optimal_assignment(line: Line) -> Pairs:
    """Find the most pairs, and among those the least total distance."""
    focal, partner, distance = _allowed_pairs(line)
    if not len(focal):
        return focal, partner
    # Leaving a point unmatched costs more than any re-pairing, so the number of pairs comes first.
    unmatched_cost = _MAX_COST * (1 + min(line.focal.sum(), (~line.focal).sum()))
    return _assign(focal, partner, _as_integers(distance), unmatched_cost)


def edge_cover_by_assignment(line: Line) -> Pairs:
    """Find a minimum edge cover from the matching that saves most, as `full.py` explains."""
    focal, partner, distance = _allowed_pairs(line)
    if not len(focal):
        return focal, partner
    nearest_distance = np.full(len(line), np.inf)
    np.minimum.at(nearest_distance, focal, distance)
    np.minimum.at(nearest_distance, partner, distance)
    saving = nearest_distance[focal] + nearest_distance[partner] - distance
    saves = saving >= 0
    cost = _MAX_COST - _as_integers(saving[saves])
    matching = _assign(focal[saves], partner[saves], cost, _MAX_COST + 1)
    uncovered = np.isfinite(nearest_distance)
    uncovered[np.concatenate(matching)] = False
    cover = [matching]
    for points in (focal, partner):
        links = np.flatnonzero(uncovered[points] & (distance == nearest_distance[points]))
        # A hash picks among equally near neighbours. Otherwise the first would get every link.
        links = links[np.argsort(pd.util.hash_array(links))]
        links = links[np.unique(points[links], return_index=True)[1]]
        cover.append((focal[links], partner[links]))
    return concatenate_pairs(cover)


def _allowed_pairs(line: Line) -> tuple[Ints, Ints, Floats]:
    """List every pair that the caliper, the strata and match.within allow, with its distance."""
    focal, partners = np.flatnonzero(line.focal), np.flatnonzero(~line.focal)
    starts, stops = (np.searchsorted(partners, edge[focal]) for edge in line.windows())
    counts = stops - starts
    what = "possible pairs for optimal or full matching on the Mahalanobis distance or match.within"
    remedy = "Narrow match.caliper, add match.exact, or use method nearest."
    limits.enforce(int(counts.sum()), limits.CANDIDATE_PAIRS, what, remedy)
    focal = np.repeat(focal, counts)
    partner = partners[np.arange(len(focal)) + np.repeat(stops - np.cumsum(counts), counts)]
    if line.within is not None:
        for column, tolerance in zip(line.within.T, line.tolerance, strict=True):
            close = np.abs(column[focal] - column[partner]) <= tolerance
            focal, partner = focal[close], partner[close]
    return focal, partner, line.distance(focal, partner)


def _as_integers(values: Floats) -> Floats:
    return np.rint(values / (values.max() or 1) * _MAX_COST)


def _assign(focal: Ints, partner: Ints, cost: Floats, unmatched_cost: float) -> Pairs:
    """Find the cheapest matching, if a point of the smaller arm may stay unmatched at a cost."""
    row_points, rows = np.unique(focal, return_inverse=True)
    column_points, columns = np.unique(partner, return_inverse=True)
    if len(row_points) > len(column_points):
        return _assign(partner, focal, cost, unmatched_cost)[::-1]
    # Each row gets a dummy column that stands for no match. Costs rise by 1, as 0 is no edge.
    dummies = np.arange(len(row_points))
    rows, columns = np.r_[rows, dummies], np.r_[columns, len(column_points) + dummies]
    graph = csr_array((np.r_[cost, np.full(len(dummies), unmatched_cost)] + 1, (rows, columns)))
    rows, columns = min_weight_full_bipartite_matching(graph)
    matched = columns < len(column_points)
    return row_points[rows[matched]], column_points[columns[matched]]
