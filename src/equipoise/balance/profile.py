"""Histograms for the plots, in a fixed number of bins however many rows there are."""

import numpy as np

from equipoise.core import Sample
from equipoise.core.verdict import Histogram, Profile, Verdict
from equipoise.numerics.arrays import Floats, Ints, sum_by

_BINS = 24
_PLOTTED_TERMS = 4


def profile(sample: Sample, verdict: Verdict, min_cell: int) -> Profile:
    """Bin the least balanced terms, the score and the weights, in each treatment group."""
    cohort, weight = sample.cohort, sample.design.weight

    def histogram(name: str, values: Floats, edges: Floats, weight_after: Floats) -> Histogram:
        bins = np.searchsorted(edges[1:-1], values, side="right")

        def shares(weight: Floats) -> dict[str, list[float]]:
            return {
                group: _published_shares(bins[units], weight[units], len(edges) - 1, min_cell)
                for group, units in cohort.treatment.named_groups.items()
            }

        before, after = shares(cohort.sampling_weight), shares(weight_after)
        return Histogram(name=name, edges=edges.tolist(), before=before, after=after)

    terms = {term.name: term for term in sample.terms.terms}
    term_histograms: list[Histogram] = []
    # Means can be balanced exactly while shapes are not, so the KS distance counts too.
    for row in sorted(verdict.table, key=lambda row: -max(abs(row.after.imbalance), row.after.ks)):
        term = terms[row.term]
        is_suppressed = row.binary and np.isnan(list(row.after.means.values())).all()
        if term.sd and not is_suppressed and len(term_histograms) < _PLOTTED_TERMS:
            values = term.mean + term.sd * sample.terms.matrix.column(term.column)
            values = values.round(9 - int(np.log10(term.sd)))
            edges = _round_edges(values, min_cell)
            term_histograms.append(histogram(row.term, values, edges, weight))

    scores = dict(zip(cohort.treatment.names, sample.score.probabilities, strict=True))
    if cohort.treatment.treated_group is not None:
        scores = {"score": scores[cohort.treatment.names[cohort.treatment.treated_group]]}
    score_histograms = []
    for name, score in scores.items():
        _, high = _outer_quantiles(score, 0, min_cell)
        edges = np.linspace(0, min(1, np.ceil(high * 20 + 1e-9) / 20), _BINS + 1)
        score_histograms.append(histogram(name, score, edges, weight))

    relative_weight, kept = weight.copy(), weight > 0
    for group in cohort.groups:
        relative_weight[group] /= weight[group][kept[group]].mean()
    log_weight = np.log2(relative_weight.clip(2.0**-6, 2.0**10)).round(9)
    low, high = np.floor(min(log_weight[kept].min(), -1)), max(log_weight.max(), 1)
    edges = 2 ** np.arange(low - 0.25, high + 0.75, 0.5)
    weights = histogram("weight", 2**log_weight, edges, kept.astype(np.float64))
    return Profile(overlap=score_histograms, weights=weights, terms=term_histograms)


def _published_shares(bins: Ints, weight: Floats, size: int, min_cell: int) -> list[float]:
    """Return each bin's share, in steps of `min_cell` people. A small bin joins its nearest."""
    shares = sum_by(bins, weight, size) / weight.sum()
    if min_cell < 2:
        return shares.tolist()
    counts = sum_by(bins, np.sign(weight), size)
    large_bins = np.flatnonzero(counts >= min_cell)
    if not len(large_bins):
        return [0.0] * size
    nearest = large_bins[np.abs(np.arange(size)[:, None] - large_bins).argmin(axis=1)]
    steps = np.round(sum_by(nearest, shares, size) * counts.sum() / min_cell)
    return (steps / max(steps.sum(), 1)).tolist()


def _outer_quantiles(values: Floats, tail: float, min_cell: int) -> Floats:
    """Return the quantiles that leave this share, and at least `min_cell` people, in each tail."""
    tail = min(max(tail, min_cell / len(values)), 0.5)
    return np.quantile(values, [tail, 1 - tail])


def _round_edges(values: Floats, min_cell: int) -> Floats:
    """Span the 1st to the 99th percentile with round edges, so that none is one person's value."""
    low, high = _outer_quantiles(values, 0.01, min_cell)
    if low == high:
        return np.round(low) + np.array([-1.5, -0.5, 0.5, 1.5])
    if (values % 1 == 0).all() and high - low <= _BINS:
        return np.arange(np.floor(low), np.ceil(high) + 2) - 0.5
    least_width = (high - low) / _BINS
    round_widths = 10 ** np.floor(np.log10(least_width)) * np.array([1, 2, 5, 10, 20])
    width = round_widths[round_widths >= least_width][0]
    return np.arange(np.floor(low / width), np.floor(high / width) + 2) * width
