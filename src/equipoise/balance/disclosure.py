"""The balance figures that may be published, under report.min_cell."""

import math
from dataclasses import dataclass

import numpy as np

from equipoise.balance.outliers import wild
from equipoise.core import Sample, Term
from equipoise.core.verdict import Comparison, Dropped, TermBalance
from equipoise.inference.disclosure import few_apart, round_step, rounded
from equipoise.numerics.arrays import Mask, effective_size

_COARSEST = 0.1  # an SMD that is coarser still would say nothing about balance


@dataclass(frozen=True)
class _Blur:
    mean: float = 0.0  # the step to which each is rounded; 0 leaves it exact
    sd: float = 0.0
    smd: float = 0.0
    blank: bool = False  # no mean or SD is shown
    counted: bool = True  # whether its counts before the design may be shown


class Disclosure:
    """A mean is rounded to what `min_cell` people can move it by, where fewer would show in it."""

    def __init__(self, sample: Sample, table: list[TermBalance], min_cell: int) -> None:
        self._sample, self._fewest, self._exact = sample, min_cell, table
        self._blurs = {row.term: _Blur() for row in table}
        if min_cell < 2:
            return
        cohort, self._kept = sample.cohort, sample.design.weight > 0
        self._share = min_cell / min(cohort.treatment.count(self._kept).values())
        rows = list(zip(sample.terms.terms, table, strict=True))
        everyone = np.ones(len(cohort), dtype=bool)
        exposed = {term for term, row in rows if self._exposes(term, row, everyone, self._kept)}
        # A level's share follows from the other levels', and an imputed value is somebody's own.
        linked = {source for term in exposed if not term.extra for source in term.sources}
        linked |= {name for name, units in cohort.imputed.items() if 0 < len(units) < min_cell}
        self._apart = few_apart(sample, min_cell)
        for term, row in rows:
            if term.sd and (self._apart or term in exposed or linked & {*term.sources}):
                self._blurs[row.term] = self._blur(
                    term, row, term in exposed, not linked & {*term.sources}
                )

    @property
    def blurred(self) -> bool:
        return any(blur.smd for blur in self._blurs.values())

    def table(self) -> list[TermBalance]:
        cohort, weight = self._sample.cohort, self._sample.design.weight
        tiny = [
            min(effective_size(own[arm]) for arm in cohort.arms) < self._fewest - 1e-9
            for own in (cohort.sampling, weight)
        ]
        return [
            row.model_copy(
                update={
                    "before": self._comparison(row.before, row, tiny[0], before=True),
                    "after": self._comparison(row.after, row, tiny[1], before=False),
                    "higher": None if self._blurs[row.term].blank else row.higher,
                }
            )
            for row in self._exact
        ]

    def products(self, products: list[tuple[Term, Term, float]]) -> list[tuple[str, str, float]]:
        return [
            (
                one.name,
                other.name,
                rounded(smd, max(self._blurs[at.name].smd for at in (one, other))),
            )
            for one, other, smd in products
        ]

    def dropped(self, rows: list[Dropped], kept: Mask, dropped: Mask) -> list[Dropped]:
        if min(kept.sum(), dropped.sum()) < self._fewest:
            return []
        terms = zip(self._sample.terms.terms, self._exact, strict=True)
        hidden = {row.term for term, row in terms if self._exposes(term, row, kept, dropped)}
        return [
            Dropped(
                term=row.term,
                mean_kept=rounded(row.mean_kept, blur.mean),
                mean_dropped=rounded(row.mean_dropped, blur.mean),
                smd=rounded(row.smd, blur.smd),
            )
            for row in rows
            if row.term not in hidden and not (blur := self._blurs[row.term]).blank
        ]

    def _exposes(self, term: Term, row: TermBalance, *groups: Mask) -> bool:
        """Whether, in an arm's part of a group, a few units hold one value or decide the mean."""
        if self._fewest < 2 or not term.sd:
            return False
        values = self._sample.terms.matrix.column(term.column)
        cohort, far = self._sample.cohort, None if row.binary else wild(values)
        marks = [values == values.min(), values == values.max()] if row.binary else []
        marks += [] if far is None else [far]

        def few(mark: Mask) -> bool:
            return bool(0 < np.count_nonzero(mark) < self._fewest)

        known = np.logical_and.reduce([cohort.known(name) for name in term.sources])
        for arm in cohort.arms:
            if row.missing and few(known[arm] & ~self._kept[arm]):
                return True
            for group in (group[arm] & (known[arm] | term.binary) for group in groups):
                own = values[arm][group]
                unusual = len(own) >= 2 * self._fewest and few(own != np.median(own[:1_000]))
                if (
                    unusual
                    or (row.missing and few(group & known[arm]))
                    or any(few(at[arm] & group) for at in marks)
                ):
                    return True
        return False

    def _blur(self, term: Term, row: TermBalance, blank: bool, counted: bool) -> _Blur:
        least = self._share * (1 if row.binary else term.sd)
        # Where a few were left out, however unusual they are, they move a figure by half a step.
        arms = self._apart
        mean, sd = (
            round_step(np.nanmax([least, *(2 * abs(before[arm] - after[arm]) for arm in arms)]))
            for before, after in (
                (row.before.means, row.after.means),
                (row.before.sds, row.after.sds),
            )
        )
        return _Blur(mean, sd, min(round_step(mean / term.sd), _COARSEST), blank, counted)

    def _comparison(
        self, found: Comparison, row: TermBalance, tiny: bool, before: bool
    ) -> Comparison:
        blur = self._blurs[row.term]
        shown, ratio = math.nan if blur.blank or tiny else 1, found.variance_ratio
        of_ks = blur.smd and min(round_step(self._share), _COARSEST)
        exact = blur.counted and (before or not blur.mean)
        return Comparison(
            means={arm: shown * rounded(at, blur.mean) for arm, at in found.means.items()},
            sds={arm: shown * rounded(at, blur.sd) for arm, at in found.sds.items()},
            smd=rounded(found.smd, blur.smd),
            variance_ratio=None if not ratio or shown != 1 else rounded(ratio, 2 * blur.smd),
            ks=rounded(found.ks, of_ks),
            pairs={
                pair: (rounded(smd, blur.smd), rounded(ks, of_ks))
                for pair, (smd, ks) in found.pairs.items()
            },
            quartiles=self._quartiles(found, row, blur) if shown == 1 else {},
            counts=found.counts if exact and shown == 1 else {},
            missing={
                arm: None if 0 < (count or 0) < self._fewest else count
                for arm, count in found.missing.items()
                if exact or before
            },
        )

    def _quartiles(
        self, found: Comparison, row: TermBalance, blur: _Blur
    ) -> dict[str, list[float]]:
        """Each is a person's value, so it is rounded, and needs `min_cell` people beyond it."""
        if self._fewest < 2 or not found.quartiles:
            return found.quartiles
        kept = self._sample.cohort.treatment.count(self._kept)
        lacking = row.after.missing
        if any(count - (lacking.get(arm) or 0) < 4 * self._fewest for arm, count in kept.items()):
            return {}
        widest = max(high - low for low, _, high in row.before.quartiles.values())
        spread = widest or np.nanmax([*row.before.sds.values(), 1e-300])
        # Rounding to a power of ten keeps every digit that is shown true.
        step = 10.0 ** math.floor(math.log10(max(spread / 100, min(3 * blur.mean, spread / 3))))
        return {arm: [rounded(at, step) for at in own] for arm, own in found.quartiles.items()}
