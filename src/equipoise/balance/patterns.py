"""Balance on the patterns that the search finds in the treatment."""

import math

from equipoise.balance.checks import BalanceChecks
from equipoise.balance.distribution import Distribution, WeightedGroup
from equipoise.balance.table import smd_denominator, standardised
from equipoise.core.patterns import PatternBalance
from equipoise.core.verdict import Failure
from equipoise.encode.features import searched
from equipoise.encode.pattern_words import describe
from equipoise.errors import listing
from equipoise.numerics.arrays import Floats


def pattern_balance(
    checks: BalanceChecks, min_cell: int
) -> tuple[list[PatternBalance], list[Failure]]:
    sample, limit = checks.sample, checks.rules.max_smd
    terms, rows, unbalanced = searched(sample.terms), [], []
    for pattern in terms.treatment_patterns:
        before, after = _imbalances(checks, terms.search.summary(pattern))
        phrase = describe(pattern, terms.search, min_cell)
        if not abs(after) <= limit:
            unbalanced.append(f"{phrase.text()} ({after:+.2f})")
        # Exact figures could give away how few of an arm meet a rule.
        rows.append(PatternBalance(phrase=phrase, before=round(before, 2), after=round(after, 2)))
    if not unbalanced:
        return rows, []
    message = (
        f"The treatment follows a pattern that is still unbalanced, by over {limit:g}: "
        f"{listing(unbalanced)}."
    )
    return rows, [Failure(check="pattern", message=message)]


def _imbalances(checks: BalanceChecks, values: Floats) -> list[float]:
    """Return the worst pair's SMD, or the correlation with a dose, before and after adjustment."""
    cohort, design = checks.sample.cohort, checks.sample.design
    figures, sd = [], math.nan
    for weight in (cohort.sampling_weight, design.weight):
        if (correlation := checks.correlation(values, weight)) is not None:
            figures.append(correlation)
            continue
        groups = [Distribution.of(values, WeightedGroup.of(weight, arm)) for arm in cohort.groups]
        if checks.rules.denominator == "adjusted":
            sd = smd_denominator(groups, None)
        elif not figures:
            sd = smd_denominator(groups, design.estimand.arm)
        differences = (groups[a].mean - groups[b].mean for a, b in cohort.treatment.pairs)
        figures.append(standardised(max(differences, key=abs), sd))
    return figures
