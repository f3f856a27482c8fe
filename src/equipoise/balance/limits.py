"""The checks on single terms, with limits that allow for chance."""

from collections import Counter
from math import sqrt
from statistics import NormalDist

import numpy as np

from equipoise.core import Sample, Term
from equipoise.core.verdict import Failure, TermBalance
from equipoise.encode.features import features
from equipoise.errors import listing
from equipoise.inference.support import MANY_LEVELS
from equipoise.numerics.arrays import effective_size, sum_by
from equipoise.spec.model import Balance

_SMALL_LEVEL = 25  # effective units expected in the smaller arm
_KS_ALLOWANCE = 1.25
_BY_CHANCE = 3.0  # standard errors, for the largest of a hundred correlations


def chance_scale(sample: Sample, by_cluster: bool = False) -> float:
    """The standard error of an SMD between arms that differ by chance; of several, the largest."""
    return max(_chance_scales(sample, by_cluster))


def _chance_scales(sample: Sample, by_cluster: bool) -> list[float]:
    cluster, weight = sample.cohort.cluster, sample.design.weight
    sizes = [
        effective_size(
            sum_by(cluster[arm], weight[arm]) if by_cluster and cluster is not None else weight[arm]
        )
        for arm in sample.cohort.arms
    ]
    return [sqrt(1 / sizes[one] + 1 / sizes[other]) for one, other in sample.cohort.treatment.pairs]


def term_checks(
    sample: Sample, table: list[TermBalance], shown: list[TermBalance], rules: Balance
) -> tuple[list[Failure], list[str]]:
    """The failures, and a note of the small levels that chance has put over the limit.

    The checks use the exact `table`, and their messages the figures that may be `shown`.
    """
    terms, scales = sample.terms.terms, [_chance_scales(sample, flag) for flag in (False, True)]
    dosed = sample.cohort.dose is not None
    levels = Counter(term.sources for term in terms if term.binary and not term.extra)
    fewest = min(effective_size(sample.design.weight[arm]) for arm in sample.cohort.arms)

    def by_chance(term: Term, smd: float) -> bool:
        count = levels[term.sources] if term.binary and not term.extra else 0
        if dosed or count < MANY_LEVELS or term.mean * fewest >= _SMALL_LEVEL:
            return False
        return abs(smd) < NormalDist().inv_cdf(1 - 0.005 / count) * max(scales[term.by_cluster])

    over: list[str] = []
    excused: list[str] = []
    apart = []
    rows = sorted(zip(terms, table, shown, strict=True), key=lambda at: -abs(at[1].after.smd))
    for term, row, told in rows:
        if not abs(smd := row.after.smd) <= rules.max_smd:
            worst = [name for name, own in row.after.pairs.items() if own[0] == smd and not dosed]
            described = (
                f"{row.term} ({told.after.smd:+.3f}{''.join(f' for {at}' for at in worst[:1])})"
            )
            (excused if by_chance(term, smd) else over).append(described)
        exact, blurred = (
            [ks for _, ks in at.after.pairs.values()] or [at.after.ks] for at in (row, told)
        )
        limits = [rules.max_ks + _KS_ALLOWANCE * scale for scale in scales[term.by_cluster]]
        beyond = [at for at, limit in enumerate(limits) if exact[at] > limit]
        beyond = [] if row.binary or dosed else beyond
        apart += [f"{row.term} ({blurred[at]:.2f}, over {limits[at]:.2f})" for at in beyond[:1]]
    measure = "The correlation with the dose" if dosed else "|SMD|"
    messages = {
        "smd": over and f"{measure} is over {rules.max_smd:g} for {listing(over)}.",
        "ks": apart and f"The arms' distributions differ, by the KS distance, in {listing(apart)}.",
    }
    failures = [
        Failure.model_validate({"check": key, "message": text})
        for key, text in messages.items()
        if text
    ]
    note = f"Small levels with |SMD| over {rules.max_smd:g}, but within chance: {listing(excused)}."
    return [*failures, *_curved(sample, rules)], [note] if excused else []


def _curved(sample: Sample, rules: Balance) -> list[Failure]:
    """A dose can follow a square or a product closely, and be uncorrelated with every term."""
    if sample.cohort.dose is None:
        return []
    share = sample.design.weight / sample.design.weight.sum()
    dose = sample.cohort.dose - share @ sample.cohort.dose
    dose /= np.sqrt(share @ dose**2) or 1
    largest = np.abs(features(sample.cohort, sample.terms).matrix.cross(share * dose)).max()
    cluster = sample.cohort.cluster if sample.cohort.by_cluster(sample.cohort.dose) else None
    limit = rules.max_ks + _BY_CHANCE / sqrt(
        effective_size(share if cluster is None else sum_by(cluster, share))
    )
    message = (
        f"The dose has a correlation of {largest:.2f}, over {limit:.2f}, with a curve or a product "
        "of the covariates."
    )
    return [Failure(check="ks", message=message)] * bool(largest > limit)
