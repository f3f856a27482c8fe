"""Distributions for plots, in a fixed number of bins however many rows there are."""

import numpy as np

from equipoise.core import Sample
from equipoise.core.verdict import Histogram, Profile, Verdict
from equipoise.numerics.arrays import Floats, expit, sum_by

_BINS = 24
_WORST = 4


def profile(sample: Sample, verdict: Verdict) -> Profile:
    cohort, terms, score, design = sample.cohort, sample.terms, sample.score, sample.design

    def histogram(
        name: str, values: Floats, edges: Floats, weight: Floats = design.weight
    ) -> Histogram:
        bins = np.searchsorted(edges[1:-1], values, side="right")
        before, after = (
            {
                key: (sum_by(bins[arm], weights[arm], len(edges) - 1) / weights[arm].sum()).tolist()
                for key, arm in cohort.treatment.named_arms.items()
            }
            for weights in (cohort.sampling, weight)
        )
        return Histogram(name=name, edges=edges.tolist(), before=before, after=after)

    by_name, worst = {term.name: term for term in terms.terms}, []
    # Means can be balanced exactly while shapes are not, so the KS distance counts too.
    ranked = sorted(verdict.table, key=lambda row: -max(abs(row.after.smd), row.after.ks))
    for row in [row for row in ranked if by_name[row.term].sd][:_WORST]:
        term = by_name[row.term]
        values = term.mean + term.sd * terms.matrix.column(term.column)
        values = values.round(9 - int(np.log10(term.sd)))
        worst.append(histogram(row.term, values, _edges(values)))
    relative, kept = design.weight.copy(), design.weight > 0
    for arm in cohort.arms:
        relative[arm] /= relative[arm][kept[arm]].mean()
    probability, doublings = expit(score.logit), np.log2(relative.clip(2.0**-6, 2.0**10)).round(9)
    steps = np.arange(
        np.floor(min(doublings[kept].min(), -1)) - 0.25, max(doublings.max(), 1) + 0.75, 0.5
    )
    scores = np.linspace(0, min(1, np.ceil(probability.max() * 20) / 20), _BINS + 1)
    weights = histogram("weight", 2**doublings, 2**steps, kept.astype(np.float64))
    return Profile(overlap=histogram("score", probability, scores), weights=weights, terms=worst)


def _edges(values: Floats) -> Floats:
    """Round edges from the 1st to the 99th percentile, so that no edge is one person's value."""
    low, high = np.quantile(values, [0.01, 0.99])
    if low == high:
        return low + values.std() * np.array([-1.5, -0.5, 0.5, 1.5])
    if (values % 1 == 0).all() and high - low <= _BINS:
        return np.arange(np.floor(low), np.ceil(high) + 2) - 0.5
    rough = (high - low) / _BINS
    sizes = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10, 20])
    step = sizes[sizes >= rough][0]
    return np.arange(np.floor(low / step), np.floor(high / step) + 2) * step
