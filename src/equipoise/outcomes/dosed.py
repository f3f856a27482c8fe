"""A number, or yes and no, under a dose. The effect is a slope, and a curve goes with it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from equipoise.core import Effect
from equipoise.core.estimate import Details, DoseCurve
from equipoise.core.treatment import Pair
from equipoise.errors import listing
from equipoise.inference import sensitivity
from equipoise.inference.interval import Measurement
from equipoise.inference.response_curve import ResponseCurve
from equipoise.inference.statistic import Statistic, unseen_variance
from equipoise.inference.support import unobserved
from equipoise.numerics.arrays import Floats, Mask
from equipoise.outcomes.kind import Scales
from equipoise.outcomes.number import Number

_POINTS = 24
_FEWEST_NEAR, _NEAR = 10, 0.075  # units, within this share of the doses' range
_MOST_SMD = 0.5  # the outcome model bridges a smaller gap
_MOST_LACKING = 0.05  # of the target
_METHODS = {
    "none": "by a weighted regression on the dose",
    "linear": "with a weighted regression on the dose, the terms and their products",
    "flexible": "with a cross-fitted stack of ridge regressions{trees} on the dose and the "
    "covariates as the outcome model (doubly robust)",
}


class Dosed(Number):
    def phrases(self) -> Scales:
        what = "the risk of {outcome}" if self.outcome.kind == "binary" else "{outcome}"
        change = ", judged by the change from {baseline}" * (self.outcome.kind == "change")
        title = f"Change in {what} per unit of {{treatment}}"
        return {"difference": (title, f"changed {what} by", f" on average{change}")}

    @cached_property
    def _curve(self) -> ResponseCurve:
        self.refuse_wild_values()
        model = self.spec.estimate.outcome_model
        return ResponseCurve(self.sample, self.outcome.values, self.weight, model)

    @property
    def _dose(self) -> Floats:
        assert self.sample.cohort.dose is not None
        return self.sample.cohort.dose

    @cached_property
    def _taken(self) -> Floats:
        """The target's doses, in order."""
        return np.sort(self._dose[self.weight > 0])

    @cached_property
    def _doses(self) -> tuple[list[float], list[float]]:
        """Those to report, and those to draw. Quantiles are rounded, as each is a person's dose."""
        taken, fewest = self._taken, max(_FEWEST_NEAR, self.spec.report.min_cell)
        shares, weights = [0.025, *np.arange(1, 10) / 10, 0.975], self.sample.target
        low, *deciles, high = np.quantile(
            self._dose, shares, method="inverted_cdf", weights=weights
        )
        places = 2 - int(np.floor(np.log10((high - low) or np.ptp(taken))))
        held, sizes = np.unique(taken, return_counts=True)
        common = held[sizes >= fewest]

        def shown(doses: Iterable[float]) -> set[float]:
            return {float(at if at in common else np.round(at, places)) + 0.0 for at in doses}

        few = len(common) <= _POINTS and sizes[sizes >= fewest].sum() > 0.9 * len(taken)
        grid = common if few else np.linspace(low, high, _POINTS)
        asked = {dose + 0.0 for dose in self.spec.estimate.doses or ()} or shown(deciles)
        return sorted(asked), sorted(shown(grid))

    def _near(self, dose: float) -> Mask:
        """The units that the curve there rests on most."""
        reach = 0 if dose in self._curve.heaps else self._reach
        return (self.weight > 0) & (np.abs(self._dose - dose) <= reach)

    @cached_property
    def _reach(self) -> float:
        return _NEAR * (np.ptp(np.quantile(self._taken, [0.05, 0.95])) or np.ptp(self._taken))

    def _mean(self, dose: float) -> Measurement | None:
        """Only if enough units took about this dose, and once weighted they are like the target."""
        slack, rules = self._reach / 100, self.spec.balance  # for the rounding
        near = self._near(dose)
        inside = self._taken[0] - slack <= dose <= self._taken[-1] + slack
        if not inside or near.sum() < max(_FEWEST_NEAR, self.spec.report.min_cell):
            return None
        size, smd = self._curve.support(dose)
        unlike = size < rules.min_ess or smd > max(_MOST_SMD, 4 / size**0.5)
        if not rules.override and (unlike or self._lacks_a_group(dose, near)):
            return None
        mean = self._curve.at(dose)
        if (events := self.events()) is not None:
            added = unseen_variance(np.sum(near & events), near.sum(), size)
            mean = replace(mean, extra_variance=float(added))
        return self.measure(mean)

    def _lacks_a_group(self, dose: float, near: Mask) -> bool:
        """At a step the curve borrows nothing from other doses, so all kinds must take it."""
        if dose not in self._curve.heaps:
            return False
        target = self.sample.target
        regions = unobserved(self.sample.cohort, np.flatnonzero(target), near)
        return any(target @ region.inside > _MOST_LACKING * target.sum() for region in regions)

    def means(self, scale: str) -> list[Statistic]:
        return []

    def contrast(self, scale: str, pair: Pair) -> Statistic:
        return self._curve.slope()

    def events(self) -> Mask | None:
        return self.outcome.values == 1 if self.outcome.kind == "binary" else None

    def others(self, pair: Pair) -> dict[str, Measurement]:
        means = {repr(dose): self._mean(dose) for dose in {*self._doses[0], *self._doses[1]}}
        return {dose: mean for dose, mean in means.items() if mean}

    def details(self, effect: Effect, means: list[float], others: dict[str, Effect]) -> Details:
        asked, grid = self._doses
        if self.outcome.kind == "binary":
            others = {dose: _as_risk(mean) for dose, mean in others.items()}
        reported, drawn = (
            [(dose, others.get(repr(dose))) for dose in own]
            for own in (asked, sorted({*asked, *grid}))
        )
        lacking = listing(f"{dose:.12g}" for dose, found in reported if not found)
        note = (
            f"No mean is given at a dose of {lacking}: too few units took about that much, or "
            "those who did are unlike the target."
        )
        return Details(
            robustness=sensitivity.robustness(effect, self.outcome, self.sample),
            dose_curve=DoseCurve(
                reported=[(dose, found) for dose, found in reported if found], drawn=drawn
            ),
            notes=[note] * bool(lacking),
        )

    def method(self, scale: str) -> str:
        trees = " and boosted trees" * self._curve.has_trees
        how = _METHODS[self.spec.estimate.outcome_model].format(trees=trees)
        return (
            f"as the slope of the line nearest to the dose-response curve, a natural spline, {how}"
        )


def _as_risk(mean: Effect) -> Effect:
    ends = ("estimate", "ci_low", "ci_high")
    return mean.model_copy(update={key: min(max(getattr(mean, key), 0.0), 1.0) for key in ends})
