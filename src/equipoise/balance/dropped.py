"""How the units that a design left out differ from those that it kept."""

from equipoise.core import Terms
from equipoise.core.verdict import Dropped
from equipoise.numerics.arrays import Mask


def describe_dropped(terms: Terms, kept: Mask, dropped: Mask) -> list[Dropped]:
    if not (dropped.any() and kept.any()):
        return []
    kept_means = terms.matrix.transpose_times(kept / kept.sum())
    dropped_means = terms.matrix.transpose_times(dropped / dropped.sum())
    rows = [
        Dropped(
            term=term.name,
            mean_kept=term.mean + term.sd * kept_means[term.column],
            mean_dropped=term.mean + term.sd * dropped_means[term.column],
            smd=dropped_means[term.column] - kept_means[term.column] if term.sd else 0.0,
        )
        for term in terms.terms
    ]
    return sorted(rows, key=lambda row: -abs(row.smd))
