"""Balance on every code. Among thousands, some pass any limit by chance (Hripcsak and others)."""

from collections import Counter
from statistics import NormalDist

import numpy as np

from equipoise.balance.limits import chance_scale
from equipoise.core import Sample
from equipoise.core.verdict import CodeBalance, CodeRow, Failure
from equipoise.errors import listing
from equipoise.inference.disclosure import few_apart

_LISTED = 15
_GRID = 0.005


def code_balance(
    sample: Sample, limit: float, min_cell: int
) -> tuple[CodeBalance | None, list[Failure]]:
    """A code fails if its SMD is significantly over the limit, at 5% over all the codes."""
    cohort, codes, weight = sample.cohort, sample.cohort.codes, sample.design.weight
    if codes is None:
        return None, []
    arms = [cohort.treatment.codes == at for at in range(2)]
    weights = np.array([own * arm for own in (cohort.sampling, weight) for arm in arms]).T
    totals = codes.matrix() @ np.c_[weights / weights.sum(axis=0), weights > 0]
    shares, counts = np.split(totals.T, 2)
    # The pooled SD, since a rare code may be absent from the target arm.
    spread = np.sqrt(np.mean(shares[:2] * (1 - shares[:2]), axis=0).clip(1e-12))
    before, after = (shares[::2] - shares[1::2]) / spread
    critical = NormalDist().inv_cdf(1 - 0.025 / len(after))
    failing = np.abs(after) > limit + critical * chance_scale(sample)
    # Those who hold it and those who lack it, in each arm: all, those kept and those left out.
    sizes = np.count_nonzero(weights, axis=0)[:, None]
    groups = [counts, sizes - counts, counts[:2] - counts[2:]]
    private = np.any([((own > 0) & (own < min_cell)).any(axis=0) for own in groups], axis=0)
    places = 2 if few_apart(sample, min_cell) else 3 if min_cell > 1 else 12
    before, after = before.round(places), after.round(places)
    order = np.argsort(-np.abs(after), kind="stable")
    worst = [
        CodeRow(column=codes.columns[at], code=codes.labels[at], before=before[at], after=after[at])
        for at in order[~private[order]][:_LISTED]
    ]
    cells = Counter(
        zip(*(np.round(np.abs(own) / _GRID) * _GRID for own in (before, after)), strict=True)
    )
    found = CodeBalance(
        count=len(after),
        largest=(np.abs(before).max(), np.abs(after).max()),
        over=(int(np.sum(np.abs(before) > limit)), int(np.sum(np.abs(after) > limit))),
        unbalanced=int(failing.sum()),
        worst=worst,
        cells=sorted((first, second, count) for (first, second), count in cells.items()),
    )
    named = (
        "a rare code"
        if counts[:2, at].sum() < min_cell
        else f"{codes.labels[at]} ({after[at]:+.2f})"
        for at in order[failing[order]]
    )
    message = f"|SMD| is over {limit:g}, beyond chance, for the codes {listing(named)}."
    return found, [Failure(check="smd", message=message)] * bool(failing.any())
