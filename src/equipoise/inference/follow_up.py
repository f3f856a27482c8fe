"""Positivity of censoring: whether every kind of unit in the target can be followed to a horizon.

Late entrants often cannot, and are then stood in for by the others. That is sound if they are like
the others. If they were treated more or less often, the comparison rests on an extrapolation.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from math import log, sqrt

import numpy as np

from equipoise.core import Outcome, Sample
from equipoise.errors import DesignError, listing, quoted
from equipoise.inference.aalen_johansen import AalenJohansen
from equipoise.inference.cox import log_hazard_ratio
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Ints, Mask, effective_size
from equipoise.outcomes.time_to_event import CENSORED, EVENT

_MAX_UNITS_SEARCHED = 50_000  # Each arm is in random order, so its start is a sample.
_LOG_SIGNIFICANCE = log(1e-4)  # The level is low, since every covariate of every arm is searched.
_BEYOND_CHANCE = 3.29  # In standard errors. This is the two-sided point for p = 0.001.
# These are conventions for what is material, like the verdict's SMD of 0.1.
_MAX_SHARE = 0.1
_MAX_SMD = 0.1
_MAX_RATIO_OF_EFFECTS = 1.25
_MIN_ARM_FOLLOWED = 0.25


@dataclass(frozen=True)
class Shortfall:
    description: str  # It says what share cannot be followed, and who they are.
    harm: str = ""  # It says why the others cannot stand in for them, and is empty if they can.


class FollowUp:
    def __init__(self, sample: Sample, outcome: Outcome, weight: Floats, is_modelled: bool) -> None:
        """`is_modelled` says whether the curves allow for censoring that depends on covariates."""
        assert outcome.time is not None
        self._sample, self._weight, self._is_modelled = sample, weight, is_modelled
        self._time, self._status = outcome.time, outcome.values
        self._arms = [
            arm.start + np.flatnonzero(weight[arm])[:_MAX_UNITS_SEARCHED]
            for arm in sample.cohort.arms
        ]

    def shortfall(self, horizon: float) -> Shortfall | None:
        """Describe the part of the target that cannot be followed so long, if it is material."""
        of_kinds = self._shortfall_of_kinds(horizon)
        if of_kinds and of_kinds.harm:
            return of_kinds
        return self._shortfall_of_an_arm(horizon) or of_kinds

    def longest_horizon(self, candidates: Floats) -> float | None:
        """Bisect these ascending times for a late one at which no shortfall does harm."""
        longest = None
        while len(candidates):
            middle = len(candidates) // 2
            shortfall = self.shortfall(candidates[middle])
            if shortfall and shortfall.harm:
                candidates = candidates[:middle]
            else:
                longest, candidates = float(candidates[middle]), candidates[middle + 1 :]
        return longest

    def _shortfall_of_kinds(self, horizon: float) -> Shortfall | None:
        target = self._sample.target / self._sample.target.sum()
        p_unknown, largest, kind = np.zeros(len(target)), 0.0, ""
        for description, members, event_free in self._kinds_not_followed(horizon):
            p_unknown = np.maximum(p_unknown, members * event_free)
            if (share := target @ members) > largest:
                largest, kind = share, description
        # The frailest may miss the horizon mostly by their events, and then their risk is known.
        if target @ p_unknown <= _MAX_SHARE:
            return None
        unfollowed = p_unknown > 0
        description = (
            f"Of the target, {target @ unfollowed:.0%} cannot be followed to estimate.horizon "
            f"({horizon:g}): in an arm, nobody with {kind} was followed so long."
        )
        if self._differs_in_treatment(unfollowed):
            return Shortfall(
                description,
                "Such units are commoner in one arm than in another, so the comparison would rest "
                "on an extrapolation.",
            )
        if not self._is_modelled and self._differs_in_effect(unfollowed):
            return Shortfall(
                description,
                "Their effect differs from the others', which biases the result unless "
                "estimate.outcome_model is flexible.",
            )
        return Shortfall(description)

    def _kinds_not_followed(self, horizon: float) -> Iterator[tuple[str, Mask, float]]:
        """Yield a covariate's levels, tails and blanks in which an arm has nobody at the horizon.

        Each comes with the share of it that is still free of events when its follow-up runs out.
        """
        cohort, searches = self._sample.cohort, []
        for units in self._arms:
            reached = self._time[units] >= horizon
            censored = units[~reached & (self._status[units] == CENSORED)]
            if reached.any() and len(censored):
                searches.append((units, units[reached], censored))
        for name in cohort.covariates if searches else []:
            values, recorded = cohort.columns[name], cohort.recorded(name)
            for units, reached, censored in searches:
                # So many in a row would not be censored by chance.
                min_censored = _LOG_SIGNIFICANCE / -np.log1p(len(reached) / len(censored))
                followed = values[reached[recorded[reached]]]
                if name in cohort.levels:
                    unfollowed = values[censored[recorded[censored]]]
                    levels, counts = np.unique(unfollowed, return_counts=True)
                    levels = np.setdiff1d(levels[counts > min_censored], followed)
                    labels = listing(quoted(cohort.label(name, level)) for level in levels)
                    kinds = {f"{labels} in {quoted(name)}": np.isin(values, levels)}
                else:
                    low, high = "a low", "a high"
                    if name in cohort.date_columns:
                        low, high = "an early", "a late"
                    kinds = {
                        f"{low} {quoted(name)}": values < followed.min(initial=np.inf),
                        f"{high} {quoted(name)}": values > followed.max(initial=-np.inf),
                    }
                if recorded[reached].all():
                    kinds[f"a missing {quoted(name)}"] = ~recorded
                for description, members in kinds.items():
                    if np.count_nonzero(members[censored]) > min_censored:
                        yield description, members, self._event_free_at_end(units[members[units]])

    def _event_free_at_end(self, units: Ints) -> float:
        """Read the curve where five units are left, since its very end is mostly chance."""
        time, any_event = self._time[units], (self._status[units] != CENSORED) * float(EVENT)
        curve = AalenJohansen(time, any_event, self._weight[units], slice(0, len(units)))
        return float(curve.event_free(np.sort(time)[-5:][:1])[0])

    def _differs_in_treatment(self, members: Mask) -> bool:
        """Compare the kind's share between the arms, before the design has evened it out."""
        cohort = self._sample.cohort
        weights = [cohort.sampling_weight[arm] for arm in cohort.arms]
        shares = [
            np.average(members[arm], weights=weight)
            for arm, weight in zip(cohort.arms, weights, strict=True)
        ]
        for first, second in cohort.treatment.pairs:
            mean = (shares[first] + shares[second]) / 2
            chance = sqrt(1 / effective_size(weights[first]) + 1 / effective_size(weights[second]))
            limit = max(_MAX_SMD, _BEYOND_CHANCE * chance) * sqrt(max(mean * (1 - mean), 0))
            if abs(shares[first] - shares[second]) > limit:
                return True
        return False

    def _differs_in_effect(self, members: Mask) -> bool:
        """Compare the kind's hazard ratio to the other units between the arms, for each cause."""
        for cause in np.setdiff1d(self._status[np.concatenate(self._arms)], CENSORED):
            ratios = []
            for units in self._arms:
                time, event = self._time[units], (self._status[units] == cause) * 1.0
                with suppress(DesignError):
                    ratio, _ = log_hazard_ratio(time, event, self._weight[units], members[units])
                    ratios.append(ratio)
            for first, second in combinations(ratios, 2):
                if _differ(first, second, by=log(_MAX_RATIO_OF_EFFECTS)):
                    return True
        return False

    def _shortfall_of_an_arm(self, horizon: float) -> Shortfall | None:
        """Find an arm that is seldom followed so long, and under half as often as another.

        This is the sign that is left when the time of entry is not among the covariates.
        """
        censored = [self._censored_before(units, horizon) for units in self._arms]
        least, most = (pick(censored, key=lambda share: share.value) for pick in (min, max))
        is_seldom_followed = 1 - most.value < min(_MIN_ARM_FOLLOWED, (1 - least.value) / 2)
        if not (is_seldom_followed and _differ(most, least)):
            return None
        return Shortfall(
            f"In one arm, {most.value:.0%} of the target cannot be followed to estimate.horizon "
            f"({horizon:g}), against {least.value:.0%} in another (by reverse Kaplan-Meier).",
            "So the arms entered at different times or left for different reasons, and the few "
            "who remain cannot stand for the rest.",
        )

    def _censored_before(self, units: Ints, horizon: float) -> Statistic:
        """Estimate the share that would be censored before the horizon, if there were no events."""
        time, any_event = self._time[units], self._status[units] != CENSORED
        is_censoring = np.where(any_event, CENSORED, EVENT).astype(np.float64)
        curve = AalenJohansen(time, is_censoring, self._weight[units], slice(0, len(units)))
        return curve.risk(np.nextafter(horizon, 0))


def _differ(first: Statistic, second: Statistic, by: float = 0.0) -> bool:
    """Say whether two arms' figures differ by more than so much, and by more than chance."""
    se = sqrt(first.influence @ first.influence + second.influence @ second.influence)
    return abs(first.value - second.value) > max(by, _BEYOND_CHANCE * se)
