"""How the units that a design left out differ from those that it kept."""

from equipoise.balance.table import standardised
from equipoise.core import Terms
from equipoise.core.verdict import Dropped
from equipoise.numerics.arrays import Mask


def describe_dropped(terms: Terms, kept: Mask, dropped: Mask) -> list[Dropped]:
    if not (dropped.any() and kept.any()):
        return []
    means = [terms.matrix.cross(mask / mask.sum()) for mask in (kept, dropped)]
    rows = [
        Dropped(
            term=term.name,
            mean_kept=term.mean + term.sd * means[0][term.column],
            mean_dropped=term.mean + term.sd * means[1][term.column],
            smd=standardised(means[1][term.column] - means[0][term.column], bool(term.sd)),
        )
        for term in terms.terms
    ]
    return sorted(rows, key=lambda row: -abs(row.smd))
