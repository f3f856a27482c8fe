"""A time to an event. The values are 0 for censored, 1 for the event and 2 for a competing one."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from equipoise.core import Effect, Outcome
from equipoise.core.estimate import Curves, Details
from equipoise.core.treatment import Pair
from equipoise.errors import DesignError, InputError, quoted
from equipoise.inference import sensitivity
from equipoise.inference.axis import Axis
from equipoise.inference.cox import log_hazard_ratio
from equipoise.inference.incidence import AalenJohansen
from equipoise.inference.interval import MOST_REFITTED, Measurement, measure
from equipoise.inference.means import Scores
from equipoise.inference.statistic import Statistic, allow_for_few_events
from equipoise.numerics.arrays import Floats, Mask
from equipoise.outcomes.kind import Kind, Scales

if TYPE_CHECKING:
    from equipoise.inference.augmented import Augmented

_BY, _WITHIN = "{outcome} by {horizon}", "{outcome} within {horizon} ({time}) by"
_RISK = f"the risk of {_WITHIN}"


class Survival(Kind):
    description = "a time to an event"
    scales = {
        "hazard_ratio": ("Hazard ratio for {outcome}", "multiplied the hazard of {outcome} by", ""),
        "difference": (f"Risk difference for {_BY}", f"changed {_RISK}", ""),
        "risk_ratio": (f"Risk ratio for {_BY}", f"multiplied {_RISK}", ""),
        "odds_ratio": (f"Odds ratio for {_BY}", f"multiplied the odds of {_WITHIN}", ""),
        "rmst": (
            f"Difference in mean time free of {_BY}",
            f"changed the mean time free of {_WITHIN}",
            "",
        ),
    }

    @staticmethod
    def check(outcome: Outcome) -> None:
        if not (outcome.values == 1).any():
            raise InputError(
                f"In the outcome {quoted(outcome.name)}, no row analysed has the event."
            )

    def phrases(self) -> Scales:
        if not self._competing:
            return self.scales
        incidence, hazard = "cumulative incidence", "ause-specific hazard"
        return {
            "hazard_ratio": (
                f"C{hazard} ratio for {{outcome}}",
                f"multiplied the c{hazard} of {{outcome}} by",
                "",
            ),
            "difference": (
                f"Difference in {incidence} of {_BY}",
                f"changed the {incidence} of {_WITHIN}",
                "",
            ),
            "risk_ratio": (
                f"Ratio of {incidence} of {_BY}",
                f"multiplied the {incidence} of {_WITHIN}",
                "",
            ),
            "odds_ratio": self.scales["odds_ratio"],
            "rmst": (
                f"Difference in mean time not lost to {_BY}",
                f"changed the mean time not lost to {_WITHIN}",
                "",
            ),
        }

    @cached_property
    def _competing(self) -> bool:
        return bool((self.outcome.values == 2).any())

    @property
    def _time(self) -> Floats:
        assert self.outcome.time is not None
        return self.outcome.time

    @cached_property
    def _plain(self) -> list[AalenJohansen]:
        given = self._time, self.outcome.values, self.weight
        return [AalenJohansen.fit(*given, arm) for arm in self.sample.cohort.arms]

    @cached_property
    def _modelled(self) -> "Augmented | None":
        chosen = self.spec.estimate
        if chosen.outcome_model == "none" and not self.spec.models_censoring:
            return None
        return self._augmented(chosen.outcome_model)

    def _augmented(self, model: str) -> "Augmented":
        from equipoise.inference.augmented import Augmented

        options = self.spec.estimate.horizon, model, self.spec.models_censoring, self._axis.knots
        return Augmented(self.sample, self.outcome, self.weight, *options)

    @cached_property
    def _axis(self) -> Axis:
        followed = [self._time[arm][self.weight[arm] > 0] for arm in self.sample.cohort.arms]
        return Axis.of(followed, self.spec.estimate.horizon)

    @cached_property
    def _ratios(self) -> dict[Pair, tuple[Statistic, Statistic]]:
        """Each pair of arms has a Cox model of its own."""
        treatment = self.sample.cohort.treatment
        if self._modelled:
            return self._modelled.log_hazard_ratios(treatment.pairs)
        event, arm = (self.outcome.values == 1).astype(np.float64), treatment.codes
        return {
            pair: log_hazard_ratio(
                self._time, event, self.weight * np.isin(arm, pair), arm == pair[0]
            )
            for pair in treatment.pairs
        }

    def means(self, scale: str) -> list[Statistic]:
        if scale == "hazard_ratio" or self.spec.estimate.horizon is None:
            return []
        return self._restricted_means if scale == "rmst" else self._risks

    @cached_property
    def _risks(self) -> list[Statistic]:
        return self._at_horizon(restricted=False)

    @cached_property
    def _restricted_means(self) -> list[Statistic]:
        return self._at_horizon(restricted=True)

    def _at_horizon(self, restricted: bool) -> list[Statistic]:
        horizon = self.spec.estimate.horizon
        assert horizon is not None
        for arm in self.sample.cohort.arms:
            time, kept = self._time[arm], self.weight[arm] > 0
            last = time[kept].max()
            if horizon > last and not self.outcome.values[arm][kept & (time == last)].all():
                raise DesignError(
                    f"estimate.horizon ({horizon:g}) is past the end of an arm's follow-up. Choose "
                    "an earlier one."
                )
        if self._modelled:
            means = self._modelled.means(restricted)
        else:
            means = [
                at.restricted_mean(horizon) if restricted else at.risk(horizon)
                for at in self._plain
            ]
        events = (self.outcome.values == 1) & (self._time <= horizon)
        size = horizon / 2 if restricted else 1
        return allow_for_few_events(means, events, self.weight, self.sample.cohort.arms, size)

    def scores(self) -> list[Scores]:
        plain = self.spec.estimate.outcome_model == "none" or not self._modelled
        model = self._augmented("linear") if plain else self._modelled
        assert model
        return model.scores(self.spec.estimate.scale == "rmst")

    def events(self) -> Mask:
        return self.outcome.values == 1

    def contrast(self, scale: str, pair: Pair) -> Statistic:
        return self._ratios[pair][0] if scale == "hazard_ratio" else super().contrast(scale, pair)

    def others(self, pair: Pair) -> dict[str, Measurement]:
        """Every summary of the curves that exists, and the test of proportional hazards."""
        found = {}
        with suppress(DesignError):
            found["hazard_ratio"], found["drift"] = map(self.measure, self._ratios[pair])
        for scale in ("difference", "risk_ratio", "rmst") if self.spec.estimate.horizon else ():
            with suppress(DesignError):
                found[scale] = self.measure(self.contrast(scale, pair))
        return found

    def curves(self) -> Curves:
        axis, model, fewest = self._axis, self._modelled, self.spec.report.min_cell
        survival, errors, at_risk = {}, {}, {}
        for at, (name, arm) in enumerate(self.sample.cohort.treatment.named_arms.items()):
            time, kept = self._time[arm], self.weight[arm] > 0
            shown = axis.stepped(time[kept & self.events()[arm]], fewest)
            free = model.free(at, shown) if model else self._plain[at].free(shown)
            risks = model.risks(at) if model else list(map(self._plain[at].risk, axis.knots))
            errors[name] = axis.errors(1 - free, list(map(self._risk, risks))).tolist()
            survival[name], at_risk[name] = free.tolist(), axis.at_risk(time[kept], fewest)
        return Curves(
            times=axis.grid.tolist(),
            survival=survival,
            se=errors,
            ticks=axis.ticks.tolist(),
            at_risk=at_risk,
            competing=self._competing,
        )

    def _risk(self, risk: Statistic) -> Measurement:
        """Allowing for the weights' fit takes a pass over the table, and matters in small ones."""
        if len(risk.gradient) > MOST_REFITTED:
            return measure(replace(risk, gradient=np.zeros(0)), self.sample)
        return self.measure(risk)

    def details(self, effect: Effect, means: list[float], others: dict[str, Effect]) -> Details:
        scale, horizon = self.spec.estimate.scale, self.spec.estimate.horizon or 0
        if scale == "hazard_ratio":
            share = np.average(self.outcome.values == 1, weights=self.weight)
            e_value = sensitivity.e_value_of_hazards(effect, float(share))
        else:
            control = horizon - means[-1] if scale == "rmst" else means[-1]
            e_value = sensitivity.e_value_of_risks(effect, scale, control)
        drift = others.get("drift")
        summaries = {scale: found for scale, found in others.items() if scale != "drift"}
        return Details(
            e_value=e_value,
            summaries=summaries,
            proportional_hazards_p=drift.p_value if drift else None,
        )

    def method(self, scale: str) -> str:
        model = self.spec.estimate.outcome_model
        if self._modelled is None and scale == "hazard_ratio":
            return "by a weighted Cox model of the treatment alone, with Efron's method for ties"
        if self._modelled is None:
            return f"from weighted {'Aalen-Johansen' if self._competing else 'Kaplan-Meier'} curves"
        modelled = " and of ".join(self._modelled.fitted)
        if not modelled:
            return "from weighted life tables, since there were too few events for a model"
        terms = "the terms" if model == "linear" else "the terms, their curves and their products"
        return (
            "from curves by augmented inverse probability of censoring weighting, with "
            f"cross-fitted Cox models of {modelled}, on {terms}"
        )
