"""Optimal and full matching where the line does not say all, by SciPy's sparse solver."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from equipoise.adjust.line import Line, Pairs, windows
from equipoise.numerics.arrays import Floats, Ints
from equipoise.spec import limits

# The solver can cycle on floats that nearly tie, so it gets whole numbers up to this.
_TICKS = 1e9


def least_total_in_space(line: Line) -> Pairs:
    focal, partner, distance = _candidates(line)
    if not len(focal):
        return focal, partner
    cost = _whole(distance, distance.max())
    # Dearer than any re-pairing, so that the number of pairs comes first.
    return _assign(
        focal, partner, cost, unmatched=_TICKS * (1 + min(line.focal.sum(), (~line.focal).sum()))
    )


def cover_space(line: Line) -> Pairs:
    """A minimum edge cover, as `full` describes it."""
    focal, partner, distance = _candidates(line)
    if not len(focal):
        return focal, partner
    nearest = np.full(len(line.unit), np.inf)
    for end in (focal, partner):
        np.minimum.at(nearest, end, distance)
    saving = nearest[focal] + nearest[partner] - distance
    saves = saving >= 0
    pairs = _assign(
        focal[saves], partner[saves], _TICKS - _whole(saving[saves], saving.max()), _TICKS + 1
    )
    alone = np.isfinite(nearest)
    alone[np.r_[pairs]] = False
    chosen = []
    for end in (focal, partner):
        options = np.flatnonzero(alone[end] & (distance == nearest[end]))
        # Among equally near partners, a hash picks; the first would collect them all.
        options = options[np.argsort(pd.util.hash_array(options))]
        chosen.append(options[np.unique(end[options], return_index=True)[1]])
    rest = np.concatenate(chosen)
    return np.r_[pairs[0], focal[rest]], np.r_[pairs[1], partner[rest]]


def _candidates(line: Line) -> tuple[Ints, Ints, Floats]:
    """Every pair that the caliper and the strata allow."""
    points, partners = np.flatnonzero(line.focal), np.flatnonzero(~line.focal)
    first, last = (
        np.searchsorted(partners, end[points])
        for end in windows(line.value, line.stratum, line.width)
    )
    counts = last - first
    what = "possible pairs for optimal or full matching on the Mahalanobis distance or match.within"
    remedy = "Narrow match.caliper, add match.exact, or use method nearest."
    limits.enforce(int(counts.sum()), limits.CANDIDATE_PAIRS, what, remedy)
    focal = np.repeat(points, counts)
    partner = partners[np.arange(len(focal)) + np.repeat(last - np.cumsum(counts), counts)]
    for values, reach in zip(() if line.box is None else line.box.T, line.reach, strict=True):
        near = np.abs(values[focal] - values[partner]) <= reach
        focal, partner = focal[near], partner[near]
    return focal, partner, line.distance((focal, partner))


def _whole(values: Floats, largest: float) -> Floats:
    return np.rint(values / (largest or 1) * _TICKS)


def _assign(focal: Ints, partner: Ints, cost: Floats, unmatched: float) -> Pairs:
    """The cheapest matching, when a point of the smaller side may stay alone at a price."""
    (focals, rows), (partners, columns) = (
        np.unique(end, return_inverse=True) for end in (focal, partner)
    )
    if len(focals) > len(partners):
        return _assign(partner, focal, cost, unmatched)[::-1]
    own = np.arange(len(focals))
    # One is added throughout, because a zero would be read as no edge.
    entries = np.r_[cost, np.full(len(own), unmatched)] + 1
    graph = csr_array((entries, (np.r_[rows, own], np.r_[columns, len(partners) + own])))
    rows, columns = min_weight_full_bipartite_matching(graph)
    real = columns < len(partners)
    return focals[rows[real]], partners[columns[real]]
