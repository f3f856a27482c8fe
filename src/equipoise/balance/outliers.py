"""Imbalance that a wild value hides, such as 9999 for an unknown age.

It can supply an arm's whole mean, or so inflate the SD that any difference looks small.
"""

import numpy as np

from equipoise.balance.limits import chance_scale
from equipoise.core import Sample
from equipoise.core.verdict import Failure, TermBalance
from equipoise.inference.outliers import usual_range
from equipoise.numerics.arrays import Floats, Mask


def wild_value_checks(
    sample: Sample, table: list[TermBalance], max_smd: float
) -> tuple[list[Failure], list[str]]:
    """A failure where it hides an imbalance or pulls an arm's mean, and a warning in any case."""
    cohort, weight, failures, warnings = sample.cohort, sample.design.weight, [], []
    for term, row in zip(sample.terms.terms, table, strict=True):
        values = sample.terms.matrix.column(term.column)
        if row.binary or term.extra or not term.sd or (far := wild(values)) is None:
            continue
        warnings.append(
            f"One extreme value holds most of the variance of {term.name}. Is it an error?"
        )
        if not all(weight[arm] @ ~far[arm] for arm in cohort.arms):
            continue
        scaled = values / values[~far].std()
        rest, whole = (
            np.array([np.average(scaled[arm], weights=own[arm]) for arm in cohort.arms])
            for own in (weight * ~far, weight)
        )
        smd = max((rest[a] - rest[b] for a, b in cohort.treatment.pairs), key=abs)
        pull = np.abs(whole - rest).max()
        if abs(smd) > max_smd:
            message = f"Without its most extreme value, {term.name} has an SMD of {smd:+.2f}."
        elif pull > chance_scale(sample) / 2:
            message = f"An extreme value moves an arm's mean of {term.name} beyond chance."
        else:
            continue
        failures.append(Failure(check="extreme", message=message))
    return failures, warnings


def wild(values: Floats) -> Mask | None:
    """Of a standardised term: values far from the rest, or one that holds half of the variance."""
    extreme = max(values.min(), values.max(), key=abs)
    if abs(extreme) < 3:
        return None
    if np.count_nonzero(values == extreme) * extreme**2 >= len(values) / 2:
        return values == extreme
    usual = usual_range(values) if abs(extreme) > 7 else None
    return usual and (values < usual[0]) | (values > usual[1])
