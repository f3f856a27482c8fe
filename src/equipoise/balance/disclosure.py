"""Small-cell suppression of the balance figures: what may be published under report.min_cell."""

import math
from dataclasses import dataclass

import numpy as np

from equipoise.balance.outliers import find_outliers
from equipoise.core import Sample, Term
from equipoise.core.verdict import Comparison, Dropped, PairBalance, TermBalance
from equipoise.inference.disclosure import groups_exposing_a_few, round_step, rounded
from equipoise.numerics.arrays import Floats, Mask, effective_size

_COARSEST_SMD = 0.1  # An SMD that is rounded further would say nothing about balance.


@dataclass(frozen=True)
class _Suppression:
    """How one term's figures are published. A figure is rounded to its step, unless that is 0."""

    mean_step: float = 0.0
    sd_step: float = 0.0
    smd_step: float = 0.0
    hides_means: bool = False
    hides_counts: bool = False


class Disclosure:
    """A mean is rounded to what `min_cell` people can move it by, where fewer would show in it."""

    def __init__(self, sample: Sample, table: list[TermBalance], min_cell: int) -> None:
        self._sample, self._min_cell, self._exact = sample, min_cell, table
        self._suppression = {row.term: _Suppression() for row in table}
        if min_cell < 2:
            return
        cohort, self._kept = sample.cohort, sample.design.weight > 0
        self._share_of_min_cell = min_cell / min(cohort.treatment.count(self._kept).values())
        self._groups_with_few_dropped = groups_exposing_a_few(sample, min_cell)
        rows = list(zip(sample.terms.terms, table, strict=True))
        everyone = np.ones(len(cohort), dtype=bool)
        exposing = {term for term, row in rows if self._exposes(term, row, everyone, self._kept)}
        # A level's share follows from the other levels', and an imputed value is somebody's own.
        at_risk = {source for term in exposing if not term.extra for source in term.sources}
        at_risk |= {name for name, units in cohort.imputed.items() if 0 < len(units) < min_cell}
        for term, row in rows:
            is_at_risk = not at_risk.isdisjoint(term.sources)
            if term.sd and (self._groups_with_few_dropped or term in exposing or is_at_risk):
                steps = self._rounding_steps(term, row)
                self._suppression[row.term] = _Suppression(*steps, term in exposing, is_at_risk)

    @property
    def suppresses_any(self) -> bool:
        return any(suppression.smd_step for suppression in self._suppression.values())

    def published_table(self) -> list[TermBalance]:
        small_before = self._has_small_group(self._sample.cohort.sampling_weight)
        small_after = self._has_small_group(self._sample.design.weight)
        return [
            row.model_copy(
                update={
                    "before": self._published(row.before, row, small_before, is_before=True),
                    "after": self._published(row.after, row, small_after, is_before=False),
                    "higher": None if self._suppression[row.term].hides_means else row.higher,
                }
            )
            for row in self._exact
        ]

    def published_products(
        self, products: list[tuple[Term, Term, float]]
    ) -> list[tuple[str, str, float]]:
        step = {term: suppression.smd_step for term, suppression in self._suppression.items()}
        return [
            (first.name, second.name, rounded(smd, max(step[first.name], step[second.name])))
            for first, second, smd in products
        ]

    def published_dropped(self, rows: list[Dropped], kept: Mask, dropped: Mask) -> list[Dropped]:
        """Round the rows, and leave out each term in which a few kept or dropped units show."""
        if min(kept.sum(), dropped.sum()) < self._min_cell:
            return []
        terms = zip(self._sample.terms.terms, self._exact, strict=True)
        exposing = {row.term for term, row in terms if self._exposes(term, row, kept, dropped)}
        return [
            Dropped(
                term=row.term,
                mean_kept=rounded(row.mean_kept, self._suppression[row.term].mean_step),
                mean_dropped=rounded(row.mean_dropped, self._suppression[row.term].mean_step),
                smd=rounded(row.smd, self._suppression[row.term].smd_step),
            )
            for row in rows
            if row.term not in exposing and not self._suppression[row.term].hides_means
        ]

    def _has_small_group(self, weight: Floats) -> bool:
        sizes = (effective_size(weight[group]) for group in self._sample.cohort.groups)
        return min(sizes) < self._min_cell - 1e-9

    def _is_small_cell(self, units: Mask) -> bool:
        return bool(0 < np.count_nonzero(units) < self._min_cell)

    def _exposes(self, term: Term, row: TermBalance, *described: Mask) -> bool:
        """Say whether a few units stand out in the term, in any treatment group of these sets."""
        if self._min_cell < 2 or not term.sd:
            return False
        cohort, values = self._sample.cohort, self._sample.terms.matrix.column(term.column)
        if row.binary:
            cells = [values == values.min(), values == values.max()]
        else:
            outliers = find_outliers(values)
            cells = [] if outliers is None else [outliers]
        recorded = np.logical_and.reduce([cohort.recorded(name) for name in term.sources])
        if row.missing:
            cells.append(recorded)
        for group in cohort.groups:
            if row.missing and self._is_small_cell(recorded[group] & ~self._kept[group]):
                return True
            for units in described:
                counted = units[group] if term.binary else units[group] & recorded[group]
                if any(self._is_small_cell(cell[group] & counted) for cell in cells):
                    return True
                counted_values = values[group][counted]
                if len(counted_values) >= 2 * self._min_cell:
                    usual_value = np.median(counted_values[:1_000])
                    if self._is_small_cell(counted_values != usual_value):
                        return True
        return False

    def _rounding_steps(self, term: Term, row: TermBalance) -> tuple[float, float, float]:
        """Return the steps for the term's means, SDs and SMDs."""
        least_step = self._share_of_min_cell * (1 if row.binary else term.sd)

        def step(before: dict[str, float], after: dict[str, float]) -> float:
            # However unusual the few who were left out are, they move a figure by half a step.
            moves = [abs(before[group] - after[group]) for group in self._groups_with_few_dropped]
            return round_step(np.nanmax([least_step, *(2 * move for move in moves)]))

        mean_step = step(row.before.means, row.after.means)
        smd_step = min(round_step(mean_step / term.sd), _COARSEST_SMD)
        return mean_step, step(row.before.sds, row.after.sds), smd_step

    def _published(
        self, exact: Comparison, row: TermBalance, has_small_group: bool, is_before: bool
    ) -> Comparison:
        suppression = self._suppression[row.term]
        smd_step = suppression.smd_step
        ks_step = min(round_step(self._share_of_min_cell), _COARSEST_SMD) if smd_step else 0.0
        shows_counts = not suppression.hides_counts and (is_before or not suppression.mean_step)
        ratio, correlation = exact.variance_ratio, exact.correlation
        published = Comparison(
            means={
                group: rounded(mean, suppression.mean_step) for group, mean in exact.means.items()
            },
            sds={group: rounded(sd, suppression.sd_step) for group, sd in exact.sds.items()},
            smd=rounded(exact.smd, smd_step),
            correlation=None if correlation is None else rounded(correlation, smd_step),
            variance_ratio=rounded(ratio, 2 * smd_step) if ratio else None,
            ks=rounded(exact.ks, ks_step),
            pairs={
                name: PairBalance(smd=rounded(pair.smd, smd_step), ks=rounded(pair.ks, ks_step))
                for name, pair in exact.pairs.items()
            },
            quartiles=self._quartiles(exact, row, suppression.mean_step),
            counts=exact.counts if shows_counts else {},
            missing={
                group: None if 0 < (count or 0) < self._min_cell else count
                for group, count in exact.missing.items()
                if shows_counts or is_before
            },
        )
        if not (suppression.hides_means or has_small_group):
            return published
        blank = dict.fromkeys(exact.means, math.nan)
        return published.model_copy(
            update={
                "means": blank,
                "sds": blank,
                "variance_ratio": None,
                "quartiles": {},
                "counts": {},
            }
        )

    def _quartiles(
        self, exact: Comparison, row: TermBalance, mean_step: float
    ) -> dict[str, list[float]]:
        """Round the quartiles, which are people's values. Each needs `min_cell` beyond it."""
        if self._min_cell < 2 or not exact.quartiles:
            return exact.quartiles
        for group, kept in self._sample.cohort.treatment.count(self._kept).items():
            if kept - (row.after.missing.get(group) or 0) < 4 * self._min_cell:
                return {}
        widest_iqr = max(high - low for low, _, high in row.before.quartiles.values())
        spread = widest_iqr or np.nanmax([*row.before.sds.values(), 1e-300])
        # Rounding to a power of ten keeps every digit that is shown true.
        step = 10.0 ** math.floor(math.log10(max(spread / 100, min(3 * mean_step, spread / 3))))
        return {
            group: [rounded(quartile, step) for quartile in quartiles]
            for group, quartiles in exact.quartiles.items()
        }
