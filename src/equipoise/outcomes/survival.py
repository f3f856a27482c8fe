"""A time to an event, with censoring."""

from contextlib import suppress
from functools import cached_property

from equipoise.core import Effect, Outcome
from equipoise.core.estimate import Details
from equipoise.errors import DesignError
from equipoise.inference import sensitivity
from equipoise.inference.cox import log_hazard_ratio
from equipoise.inference.interval import effect
from equipoise.inference.kaplan_meier import KaplanMeier, curves
from equipoise.inference.statistic import Statistic, allow_for_few_events
from equipoise.numerics.arrays import Floats
from equipoise.outcomes.kind import Kind

_BY, _WITHIN = "{outcome} by {horizon}", "{outcome} within {horizon} ({time}) by"


class Survival(Kind):
    description = "a time to an event"
    scales = {
        "hazard_ratio": ("Hazard ratio for {outcome}", "multiplied the hazard of {outcome} by", ""),
        "difference": (f"Risk difference for {_BY}", f"changed the risk of {_WITHIN}", ""),
        "risk_ratio": (f"Risk ratio for {_BY}", f"multiplied the risk of {_WITHIN}", ""),
        "odds_ratio": (f"Odds ratio for {_BY}", f"multiplied the odds of {_WITHIN}", ""),
        "rmst": (
            f"Difference in mean time free of {_BY}",
            f"changed the mean time free of {_WITHIN}",
            "",
        ),
    }

    @staticmethod
    def check(outcome: Outcome) -> None:
        if not outcome.values.all():  # everyone may have had the event
            Kind.check(outcome)

    @property
    def _follow_up(self) -> tuple[Floats, Floats, Floats]:
        assert self.outcome.time is not None
        return self.outcome.time, self.outcome.values, self.sample.design.weight

    @cached_property
    def _curves(self) -> list[KaplanMeier]:
        return [KaplanMeier.fit(*self._follow_up, arm) for arm in self.sample.cohort.arms]

    @cached_property
    def _cox(self) -> tuple[Statistic, Statistic]:
        return log_hazard_ratio(*self._follow_up, self.sample.cohort.treated)

    def means(self, scale: str) -> list[Statistic]:
        horizon, (time, event, _) = self.spec.estimate.horizon, self._follow_up
        if scale == "hazard_ratio" or horizon is None:
            return []
        summary = KaplanMeier.restricted_mean if scale == "rmst" else KaplanMeier.risk
        means = [summary(curve, horizon) for curve in self._curves]
        size = horizon / 2 if scale == "rmst" else 1
        return allow_for_few_events(means, event * (time <= horizon), self.sample, size)

    def contrast(self, scale: str) -> Statistic:
        return self._cox[0] if scale == "hazard_ratio" else super().contrast(scale)

    def details(self, scale: str) -> Details:
        """The curves, and every summary of them that exists."""
        horizon, (_, event, weight) = self.spec.estimate.horizon, self._follow_up
        found: dict[str, Effect] = {}
        for other in ("hazard_ratio", "difference", "risk_ratio", "rmst")[: 4 if horizon else 1]:
            with suppress(DesignError):
                found[other] = self.effect(other)
        e_value = (
            sensitivity.e_value_of_risks(found["risk_ratio"]) if "risk_ratio" in found else None
        )
        if scale == "hazard_ratio":
            e_value = sensitivity.e_value_of_hazards(found[scale], weight @ event / weight.sum())
        drift = effect(self._cox[1], self.sample).p_value if "hazard_ratio" in found else None
        named = dict(zip(self.sample.cohort.treatment.names, self._curves, strict=True))
        drawn = curves(named, horizon)
        return Details(e_value=e_value, curves=drawn, summaries=found, proportional_hazards_p=drift)

    def method(self, scale: str) -> str:
        if scale == "hazard_ratio":
            return "by a weighted Cox model of the treatment alone, with Efron's method for ties"
        return "from weighted Kaplan-Meier curves"
