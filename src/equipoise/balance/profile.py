"""Distributions for plots, in a fixed number of bins however many rows there are."""

import numpy as np

from equipoise.core import Sample
from equipoise.core.verdict import Histogram, Profile, TermBalance, Verdict
from equipoise.numerics.arrays import Floats, Ints, sum_by

_BINS = 24
_WORST = 4


def profile(sample: Sample, verdict: Verdict, min_cell: int) -> Profile:
    cohort, terms, score, design = sample.cohort, sample.terms, sample.score, sample.design

    def histogram(
        name: str, values: Floats, edges: Floats, weight: Floats = design.weight
    ) -> Histogram:
        bins = np.searchsorted(edges[1:-1], values, side="right")
        before, after = (
            {
                key: _shares(bins[arm], weights[arm], len(edges) - 1, min_cell).tolist()
                for key, arm in cohort.treatment.named_arms.items()
            }
            for weights in (cohort.sampling, weight)
        )
        return Histogram(name=name, edges=edges.tolist(), before=before, after=after)

    def hidden(row: TermBalance) -> bool:
        return row.binary and bool(np.isnan([*row.after.means.values()]).all())

    by_name, worst = {term.name: term for term in terms.terms}, []
    # Means can be balanced exactly while shapes are not, so the KS distance counts too.
    ranked = sorted(verdict.table, key=lambda row: -max(abs(row.after.smd), row.after.ks))
    for row in [row for row in ranked if by_name[row.term].sd and not hidden(row)][:_WORST]:
        term = by_name[row.term]
        values = term.mean + term.sd * terms.matrix.column(term.column)
        values = values.round(9 - int(np.log10(term.sd)))
        worst.append(histogram(row.term, values, _edges(values, min_cell)))
    relative, kept = design.weight.copy(), design.weight > 0
    for arm in cohort.arms:
        relative[arm] /= relative[arm][kept[arm]].mean()
    doublings = np.log2(relative.clip(2.0**-6, 2.0**10)).round(9)
    steps = np.arange(
        np.floor(min(doublings[kept].min(), -1)) - 0.25, max(doublings.max(), 1) + 0.75, 0.5
    )
    named = dict(zip(cohort.treatment.names, score.probabilities, strict=True))
    scores = []
    for name, own in ({"score": named["treated"]} if "treated" in named else named).items():
        top = min(1, np.ceil(_ends(own, 0, min_cell)[1] * 20 + 1e-9) / 20)
        scores.append(histogram(name, own, np.linspace(0, top, _BINS + 1)))
    weights = histogram("weight", 2**doublings, 2**steps, kept.astype(np.float64))
    return Profile(overlap=scores, weights=weights, terms=worst)


def _shares(bins: Ints, weights: Floats, size: int, min_cell: int) -> Floats:
    """A bin with few people joins its nearest, and shares move in steps of `min_cell` people."""
    shares = sum_by(bins, weights, size) / weights.sum()
    counts = sum_by(bins, np.sign(weights), size)
    if min_cell < 2:
        return shares
    if not len(full := np.flatnonzero(counts >= min_cell)):
        return np.zeros(size)
    nearest = full[np.abs(np.arange(size)[:, None] - full).argmin(axis=1)]
    steps = np.round(sum_by(nearest, shares, size) * counts.sum() / min_cell)
    return steps / max(steps.sum(), 1)


def _ends(values: Floats, tail: float, min_cell: int) -> Floats:
    """Quantiles with at least `min_cell` people beyond each."""
    tail = min(max(tail, min_cell / len(values)), 0.5)
    return np.quantile(values, [tail, 1 - tail])


def _edges(values: Floats, min_cell: int) -> Floats:
    """Round edges from the 1st to the 99th percentile, so that no edge is one person's value."""
    low, high = _ends(values, 0.01, min_cell)
    if low == high:
        return np.round(low) + np.array([-1.5, -0.5, 0.5, 1.5])
    if (values % 1 == 0).all() and high - low <= _BINS:
        return np.arange(np.floor(low), np.ceil(high) + 2) - 0.5
    rough = (high - low) / _BINS
    sizes = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10, 20])
    step = sizes[sizes >= rough][0]
    return np.arange(np.floor(low / step), np.floor(high / step) + 2) * step
