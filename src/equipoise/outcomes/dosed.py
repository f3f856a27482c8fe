"""A number, or yes and no, under a dose. The effect is a slope, and a curve goes with it."""

from functools import cached_property

import numpy as np

from equipoise.core import Effect
from equipoise.core.estimate import Details, DoseCurve
from equipoise.core.treatment import Pair
from equipoise.errors import listing
from equipoise.inference import sensitivity
from equipoise.inference.interval import Measurement
from equipoise.inference.response_curve import ResponseCurve
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Mask
from equipoise.outcomes.kind import Scales
from equipoise.outcomes.number import Number

_POINTS = 24
_FEWEST_NEAR, _NEAR = 10, 0.075  # units, within this share of the doses' range
_MOST_SMD = 0.5  # the outcome model bridges a smaller gap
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

    @cached_property
    def _taken(self) -> Floats:
        """The target's doses, in order."""
        assert self.sample.cohort.dose is not None
        return np.sort(self.sample.cohort.dose[self.weight > 0])

    @cached_property
    def _doses(self) -> tuple[list[float], list[float]]:
        """Those to report, and those to draw. Quantiles are rounded, as each is a person's dose."""
        low, *deciles, high = np.quantile(
            self._taken, [0.025, *np.arange(1, 10) / 10, 0.975], method="lower"
        )
        spread = (high - low) or np.ptp(self._taken)
        places = 2 - int(np.floor(np.log10(spread)))
        asked = self.spec.estimate.doses or np.round(deciles, places).tolist()
        held = np.unique(self._taken[(self._taken >= low) & (self._taken <= high)])
        grid = held if len(held) <= _POINTS else np.linspace(low, high, _POINTS)
        return sorted({dose + 0.0 for dose in asked}), np.unique(grid.round(places) + 0.0).tolist()

    def _supported(self, dose: float) -> bool:
        """Enough units took about this dose, and once weighted they are like the target."""
        taken = self._taken
        reach = _NEAR * (np.ptp(np.quantile(taken, [0.05, 0.95])) or np.ptp(taken))
        first, last = np.searchsorted(taken, [dose - reach, dose + reach])
        slack = reach / 100  # for the rounding
        if not taken[0] - slack <= dose <= taken[-1] + slack:
            return False
        (size, smd), rules = self._curve.support(dose), self.spec.balance
        comparable = size >= rules.min_ess and smd <= max(_MOST_SMD, 4 / size**0.5)
        enough = last - first >= max(_FEWEST_NEAR, self.spec.report.min_cell)
        return bool(enough and (comparable or rules.override))

    def means(self, scale: str) -> list[Statistic]:
        return []

    def contrast(self, scale: str, pair: Pair) -> Statistic:
        return self._curve.slope()

    def events(self) -> Mask | None:
        return self.outcome.values == 1 if self.outcome.kind == "binary" else None

    def others(self, pair: Pair) -> dict[str, Measurement]:
        doses = filter(self._supported, {*self._doses[0], *self._doses[1]})
        return {repr(dose): self.measure(self._curve.at(dose)) for dose in doses}

    def details(self, effect: Effect, means: list[float], others: dict[str, Effect]) -> Details:
        asked, grid = self._doses
        reported, drawn = (
            [(dose, others.get(repr(dose))) for dose in own]
            for own in (asked, sorted({*asked, *grid}))
        )
        lacking = listing(f"{dose:.12g}" for dose, found in reported if not found)
        note = (
            f"No mean is given at a dose of {lacking}: too few units took about that much, or "
            "those "
            "who did are unlike the target."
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
