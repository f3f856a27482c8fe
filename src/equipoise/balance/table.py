"""Balance needs only terms, arms and weights. The conventions are cobalt's."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from equipoise.balance.distribution import Arm, Distribution, ks_distance
from equipoise.core import Cohort, Estimand, Term, Terms
from equipoise.core.terms import Factor
from equipoise.core.verdict import Comparison, TermBalance
from equipoise.numerics.arrays import Floats
from equipoise.numerics.threads import by_column

_MOST_SKEW = 1.0


def balance_table(
    cohort: Cohort, terms: Terms, weight: Floats, estimand: Estimand, denominator: str
) -> list[TermBalance]:
    stages = [[Arm.of(own, arm) for arm in cohort.arms] for own in (cohort.sampling, weight)]

    def compare(term: Term, found: list[Distribution], sd: float, skewed: bool) -> Comparison:
        treatment = cohort.treatment
        named, pairs, ratios = dict(zip(treatment.names, found, strict=True)), {}, []
        for pair in treatment.pairs:
            one, other = (found[at] for at in pair)
            ks = abs(one.mean - other.mean) * term.sd if term.binary else ks_distance(one, other)
            pairs[treatment.pair_name(pair)] = standardised(one.mean - other.mean, sd), ks
            if one.variance and other.variance and not term.binary:
                ratios.append(one.variance / other.variance)
        return Comparison(
            means={name: term.mean + term.sd * arm.mean for name, arm in named.items()},
            sds={name: term.sd * math.sqrt(arm.variance) for name, arm in named.items()},
            smd=max((smd for smd, _ in pairs.values()), key=abs),
            variance_ratio=max(ratios, key=lambda ratio: abs(math.log(ratio)), default=None),
            ks=max(ks for _, ks in pairs.values()),
            pairs=pairs if len(pairs) > 1 else {},
            quartiles={
                name: [term.mean + term.sd * at for at in arm.quartiles()]
                for name, arm in named.items()
                if skewed
            },
            counts={name: arm.count for name, arm in named.items() if arm.count is not None},
        )

    def row(term: Term) -> TermBalance:
        values = terms.matrix.column(term.column)
        describe = _describer(values, term.binary)
        found = [[describe(arm) for arm in arms] for arms in stages]
        original = _spread(found[0], estimand.arm)
        skewed = not term.binary and _skewed(values, term, cohort)
        before, after = (
            compare(
                term, own, original if denominator == "original" else _spread(own, None), skewed
            )
            for own in found
        )
        if cohort.dose is not None:
            before, after = (
                found.model_copy(update={"smd": _correlation(values, cohort.dose, own)})
                for found, own in ((before, cohort.sampling), (after, weight))
            )
        missing = max(cohort.missing.get(name, 0) for name in term.sources)
        filled = TermBalance(
            term=term.name,
            factors=list(term.factors),
            extra=term.extra,
            binary=term.binary,
            missing=missing,
            before=before,
            after=after,
        )
        shown = _as_observed(filled, values, term, cohort, weight) if missing else filled
        if shown.binary and term.factors == (Factor(term.name),):
            low, high = (end(cohort.columns[term.name]) for end in (np.nanmin, np.nanmax))
            higher = None if (low, high) == (0, 1) else f"{high:.12g}"
            return shown.model_copy(update={"higher": higher})
        return shown

    return by_column(row, terms.terms, len(cohort))


def _describer(values: Floats, binary: bool) -> Callable[[Arm], Distribution]:
    if binary:
        return partial(Distribution.of_binary, values, low=values.min(), high=values.max())
    return partial(Distribution.of, values)


def _correlation(values: Floats, dose: Floats, weight: Floats) -> float:
    share = weight / weight.sum()
    one, other = (own - share @ own for own in (values, dose))
    spread = (share * one) @ one
    return (
        float((share * one) @ other / math.sqrt(spread * (share * other @ other)))
        if spread > 1e-20
        else 0.0
    )


def _skewed(values: Floats, term: Term, cohort: Cohort) -> bool:
    """Whether a median describes it better than a mean."""
    some = slice(None, None, 1 + len(values) // 20_000)
    filled = term.sources[0] in cohort.missing
    own = values[some][cohort.known(term.sources[0])[some]] if filled else values[some]
    if not len(own):
        return False
    own = own - own.mean()
    return bool(abs(np.mean(own * own * own)) > _MOST_SKEW * own.std() ** 3)


def _as_observed(
    row: TermBalance, values: Floats, term: Term, cohort: Cohort, weight: Floats
) -> TermBalance:
    """Balance is judged on what the models saw, but a mean or SD is of the recorded values."""
    known = np.logical_and.reduce([cohort.known(name) for name in term.sources])
    distinct = np.unique(values[known])
    if len(distinct) < 2:  # as for the indicator itself
        return row
    binary, changes = len(distinct) == 2, dict[str, object]()
    raw = 1.0 * (values == distinct[1]) if binary else term.mean + term.sd * values
    for when, own in (("before", cohort.sampling * known), ("after", weight * known)):
        means, sds = (dict.fromkeys(cohort.treatment.names, math.nan) for _ in range(2))
        quartiles, counts, missing = {}, {}, {}
        for name, arm in cohort.treatment.named_arms.items():
            lacking = ~known[arm] & ((weight[arm] > 0) | (when == "before"))
            missing[name] = int(np.count_nonzero(lacking))
            if own[arm].any():
                found = _describer(raw, binary)(Arm.of(own, arm))
                means[name], sds[name] = found.mean, math.sqrt(found.variance)
                if found.count is not None:
                    counts[name] = found.count
                elif not binary and row.before.quartiles:
                    quartiles[name] = found.quartiles()
        ratio = None if binary else getattr(row, when).variance_ratio
        figures = {"means": means, "sds": sds, "variance_ratio": ratio}
        figures |= {"quartiles": quartiles, "counts": counts, "missing": missing}
        changes[when] = getattr(row, when).model_copy(update=figures)
    return row.model_copy(update={**changes, "binary": binary})


def standardised(difference: float, spread: float) -> float:
    if spread:
        return difference / spread
    return 0.0 if abs(difference) < 1e-12 else math.copysign(math.inf, difference)


def _spread(arms: list[Distribution], target: int | None) -> float:
    """The target arm's SD; without one, or if that is zero, the pooled SD."""
    pooled = sum(arm.variance for arm in arms) / len(arms)
    return math.sqrt((target is not None and arms[target].variance) or pooled)
