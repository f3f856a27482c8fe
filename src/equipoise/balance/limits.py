"""The checks on single terms, with limits that allow for chance."""

from collections import Counter
from math import sqrt
from statistics import NormalDist

from equipoise.core import Sample, Term
from equipoise.core.verdict import Failure, TermBalance
from equipoise.errors import listing
from equipoise.inference.support import MANY_LEVELS
from equipoise.numerics.arrays import effective_size, sum_by
from equipoise.spec.model import Balance

_SMALL_LEVEL = 25  # effective units expected in the smaller arm
_KS_ALLOWANCE = 1.25


def chance_scale(sample: Sample, by_cluster: bool = False) -> float:
    """The standard error of an SMD between arms of these effective sizes that differ by chance."""
    cluster, weight = sample.cohort.cluster, sample.design.weight
    parts = [
        sum_by(cluster[arm], weight[arm]) if by_cluster and cluster is not None else weight[arm]
        for arm in sample.cohort.arms
    ]
    return sqrt(sum(1 / effective_size(part) for part in parts))


def term_checks(
    sample: Sample, table: list[TermBalance], shown: list[TermBalance], rules: Balance
) -> tuple[list[Failure], list[str]]:
    """The failures, and a note of the small levels that chance has put over the limit.

    The checks use the exact `table`, and their messages the figures that may be `shown`.
    """
    terms, scales = sample.terms.terms, [chance_scale(sample, flag) for flag in (False, True)]
    levels = Counter(term.sources for term in terms if term.binary and not term.extra)
    fewest = min(effective_size(sample.design.weight[arm]) for arm in sample.cohort.arms)

    def by_chance(term: Term, smd: float) -> bool:
        count = levels[term.sources] if term.binary and not term.extra else 0
        if count < MANY_LEVELS or term.mean * fewest >= _SMALL_LEVEL:
            return False
        return abs(smd) < NormalDist().inv_cdf(1 - 0.005 / count) * scales[term.by_cluster]

    over: list[str] = []
    excused: list[str] = []
    apart = []
    rows = sorted(zip(terms, table, shown, strict=True), key=lambda at: -abs(at[1].after.smd))
    for term, row, told in rows:
        if not abs(smd := row.after.smd) <= rules.max_smd:
            (excused if by_chance(term, smd) else over).append(
                f"{row.term} ({told.after.smd:+.3f})"
            )
        limit = rules.max_ks + _KS_ALLOWANCE * scales[term.by_cluster]
        if not row.binary and row.after.ks > limit:
            apart.append(f"{row.term} ({told.after.ks:.2f}, over {limit:.2f})")
    messages = {
        "smd": over and f"|SMD| is over {rules.max_smd:g} for {listing(over)}.",
        "ks": apart and f"The arms' distributions differ, by the KS distance, in {listing(apart)}.",
    }
    failures = [
        Failure.model_validate({"check": key, "message": text})
        for key, text in messages.items()
        if text
    ]
    note = f"Small levels with |SMD| over {rules.max_smd:g}, but within chance: {listing(excused)}."
    return failures, [note] if excused else []
