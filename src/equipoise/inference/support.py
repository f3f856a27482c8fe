"""Ranges and levels that one arm holds alone, where that is more than chance explains.

In any study a few units lie past the other arm's range. They stay, so that an ATT is the ATT.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, permutations
from math import lgamma, log, sqrt

import numpy as np

from equipoise.core import Cohort, Score
from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.treatments import TwoArms

_SAMPLE = 50_000  # of each arm, which is in random order
_NEIGHBOURS = 20
MANY_LEVELS = 6  # among so many, chance leaves small ones unbalanced
_UNBALANCEABLE = 0.008  # the share of an arm at which a level of its own has an SMD near 0.1
# Low, since many ends are tested and the arms' mix may drift towards each.
_RARELY = log(1e-5)


@dataclass(frozen=True)
class Region:
    arm: int  # the one that holds it
    inside: Mask
    description: str  # as in "ldl above 190"


def unsupported(cohort: Cohort, score: Score | None = None, *learned: Floats) -> list[Region]:
    """On each covariate and each score: when all over a threshold are treated, a logit overlaps."""
    heads = [slice(arm.start, min(arm.stop, arm.start + _SAMPLE)) for arm in cohort.groups]
    # Where the treatment was given to whole clusters, chance works on those.
    clusters = (
        cohort.cluster if cohort.by_cluster(cohort.treatment.group_of_unit.astype(float)) else None
    )
    found, explained = [], np.zeros(len(cohort), dtype=bool)
    every = list(permutations(range(len(heads)), 2))
    columns = chain(
        ((name, cohort.columns[name], every) for name in cohort.covariates),
        (("", score.between(*at), [at, at[::-1]]) for at in cohort.treatment.pairs if score),
        (("", values, every) for values in learned),
    )
    for name, values, pairs in columns:
        # Imputed values repeat their donors', and a level's units share an extreme score. Either
        # would make a run out of what is one observation, or is judged as a level.
        levels = cohort.levels.get(name)
        seen = values if name else np.where(explained, np.nan, values)
        if name in cohort.imputed:
            seen, explained[cohort.imputed[name]] = values.copy(), True
            seen[cohort.imputed[name]] = np.nan
        arms = {at: _Arm.of(seen, clusters, heads[at]) for at in {own for own, _ in pairs}}
        for arm, other in pairs:
            own, rest = arms[arm], arms[other]
            if levels:
                explained |= np.isin(values, np.setdiff1d(own.values, rest.values))
                lone = _lone_levels(own, rest)
                found += [Region(arm, values == at, f"{name} = {levels[at]}") for at in lone]
                continue
            for low, high in _lone_ranges(own, rest):
                inside = ((values > low) | (low == -np.inf)) & ((values < high) | (high == np.inf))
                words = _range(name, low, high, own) if name else "an extreme propensity score"
                found.append(Region(arm, inside & ~np.isnan(values), words))
    return found


def unbalanceable(cohort: Cohort, target: int | None) -> list[Region]:
    """Rare values of the target that the other arm lacks, if they alone would fail the verdict."""
    found = []
    for name in cohort.covariates:
        values, known = cohort.columns[name], cohort.known(name)
        few = MANY_LEVELS if name in cohort.levels else 3
        if len(np.unique(values[:1_000][known[:1_000]])) >= few:
            continue
        held = [np.unique(values[arm][known[arm]], return_counts=True) for arm in cohort.groups]
        if len(np.unique(np.concatenate([at for at, _ in held]))) >= few or not all(
            len(at) for at, _ in held
        ):
            continue
        for (arm, (own, counts)), (_, (rest, _)) in permutations(enumerate(held), 2):
            lone = own[(counts > _UNBALANCEABLE * counts.sum()) & ~np.isin(own, rest)]
            for value in lone if target in (None, arm) else ():
                found.append(Region(arm, values == value, f"{name} = {cohort.label(name, value)}"))
    return found


def unobserved(cohort: Cohort, units: Ints, observed: Mask) -> list[Region]:
    """Among these units, the regions of the covariates in which none is `observed`."""
    parts = units[~observed[units]], units[observed[units]]
    split = replace(cohort, codes=None).take(np.concatenate(parts))
    split = replace(split, treatment=TwoArms(["without", "with"], list(map(len, parts))))
    found = []
    for region in unsupported(split):
        inside = np.zeros(len(cohort), dtype=bool)
        inside[np.concatenate(parts)] = region.inside
        found += [replace(region, inside=inside)] * (region.arm == 0)
    return found


@dataclass(frozen=True)
class _Arm:
    values: Floats  # sorted, without the missing
    cluster: Ints | None

    @classmethod
    def of(cls, values: Floats, cluster: Ints | None, units: slice) -> "_Arm":
        known = ~np.isnan(values[units])
        if cluster is None:
            return cls(np.sort(values[units][known]), None)
        order = np.argsort(values[units][known], kind="stable")
        return cls(values[units][known][order], cluster[units][known][order])

    def count(self, first: int = 0, last: int | None = None) -> int:
        if self.cluster is None:
            return len(self.values[first:last])
        return len(np.unique(self.cluster[first:last]))

    def between(self, low: float, high: float) -> int:
        ends = np.searchsorted(self.values, low), np.searchsorted(self.values, high, "right")
        return self.count(*map(int, ends))


def _lone_levels(own: _Arm, rest: _Arm) -> Iterator[int]:
    share, held = own.count() / max(own.count() + rest.count(), 1), np.unique(own.values)
    for code in np.setdiff1d(held, rest.values) if len(rest.values) else ():
        if own.between(code, code) * log(share) + log(len(held) / 100) < _RARELY:
            yield int(code)


def _lone_ranges(own: _Arm, rest: _Arm) -> Iterator[tuple[float, float]]:
    """Open intervals between neighbouring values of the other arm, or beyond its ends."""
    # Fewer than this move an estimate by a fraction of its standard error.
    size = own.count()
    fewest = max(5, sqrt(size) / 2)
    # So long a run holds two neighbours among these probes, with none of the other arm between.
    probes = own.values[:: int(fewest // 2)]
    gaps = np.searchsorted(rest.values, probes[:-1])
    gaps = np.unique(gaps[gaps == np.searchsorted(rest.values, probes[1:], "right")])
    if not (len(gaps) and len(rest.values)):
        return
    edges = np.r_[-np.inf, rest.values, np.inf]
    firsts = np.where(gaps > 0, np.searchsorted(own.values, edges[gaps], "right"), 0)
    lasts = np.searchsorted(own.values, edges[gaps + 1])
    lasts[gaps == len(rest.values)] = len(own.values)
    for gap, first, last in np.c_[gaps, firsts, lasts][lasts - firsts > fewest]:
        run, end = own.count(first, last), gap in (0, len(rest.values))
        low = edges[max(gap + 1 - _NEIGHBOURS, 0)]
        high = edges[min(gap + _NEIGHBOURS, len(edges) - 1)]
        # The chance of so long a run, given how the arms mix beside it (a beta-geometric tail).
        a, b = max(own.between(low, high) - run, 0) + 1, rest.between(low, high) + 1
        chance = lgamma(a + run) - lgamma(a) + lgamma(a + b) - lgamma(a + b + run)
        sudden = chance + (0 if end else log(len(edges))) < _RARELY
        long_tail = end and run > max(3 * fewest, size / 10, -_RARELY * size / rest.count())
        if run > fewest and (sudden or long_tail):
            yield edges[gap], edges[gap + 1]


def _range(name: str, low: float, high: float, own: _Arm) -> str:
    """The bounds are rounded, since each is one person's value."""
    spread = np.ptp(np.quantile(own.values, [0.1, 0.9])) or np.ptp(own.values) or 1
    low, high = (round(float(end), -int(np.floor(np.log10(spread / 10)))) for end in (low, high))
    if np.isinf(low) or np.isinf(high):
        return f"{name} above {low:g}" if np.isinf(high) else f"{name} below {high:g}"
    return f"{name} between {low:g} and {high:g}"
