"""The hazard ratio that Cox's model would find in a trial whose arms had two given curves."""

from dataclasses import dataclass

import numpy as np

from equipoise.inference.cox import solve_score_equation
from equipoise.numerics.arrays import Floats, expit


@dataclass(frozen=True)
class ExpectedCounts:
    """What one arm's curves and censoring imply for each interval."""

    uncensored: Floats  # The weight that would still be followed if there were no events.
    events: Floats
    at_risk: Floats
    slope_by_start: Floats  # The derivative of the share at risk by the survival at the start.
    slope_by_end: Floats

    @classmethod
    def of(cls, incidence: Floats, survival: Floats, uncensored: Floats) -> "ExpectedCounts":
        """Compute the counts, taking the hazard as constant within each interval.

        The share at risk is then the logarithmic mean of the survival at the two ends. The
        arithmetic mean would draw the ratio towards 1 when times are coarse.
        """
        survival = np.r_[1, survival].clip(1e-4)
        hazard = -np.diff(np.log(survival)).clip(-3, 3)
        hazard = np.where(np.abs(hazard) < 1e-5, 1e-5, hazard)
        mean_over_start = -np.expm1(-hazard) / hazard
        return cls(
            uncensored,
            events=uncensored * np.diff(np.r_[0, incidence]),
            at_risk=uncensored * (survival[:-1] * mean_over_start),
            slope_by_start=(1 - mean_over_start) / hazard,
            slope_by_end=(mean_over_start * np.exp(hazard) - 1) / hazard,
        )

    def chain_to_curves(self, d_events: Floats, d_log_at_risk: Floats) -> Floats:
        """Apply the chain rule, from the counts to the curves. `d_x` is a derivative by x."""
        d_incidence = -np.diff(d_events * self.uncensored, append=0)
        d_share_at_risk = d_log_at_risk * self.uncensored / self.at_risk
        # The end of one interval is the start of the next.
        d_survival = d_share_at_risk * self.slope_by_end
        d_survival[:, :-1] += (d_share_at_risk * self.slope_by_start)[:, 1:]
        return np.c_[d_incidence, d_survival]


@dataclass(frozen=True)
class CurveCox:
    log_ratio: float
    trend_score: float  # Its expectation is 0 if the hazards are proportional.
    # Each arm has two rows, the derivatives of those two figures by its curves. The control arm's
    # are negated, so that each figure's error is a difference between the arms.
    derivatives: tuple[Floats, Floats]


def cox_on_curves(treated: ExpectedCounts, control: ExpectedCounts) -> CurveCox:
    """Solve Cox's score equation on the two arms' expected counts."""
    events = treated.events + control.events
    log_odds_at_risk = np.log(treated.at_risk / control.at_risk)
    log_ratio = solve_score_equation(log_odds_at_risk, events, treated.events.sum())
    p_treated = expit(log_ratio + log_odds_at_risk)
    information = events * p_treated * (1 - p_treated)
    # Time is the share of events so far, centred so that the fitted ratio does not move the trend.
    clock = np.cumsum(events) / events.sum()
    clock -= information @ clock / information.sum()
    trend_score = float(clock @ (treated.events - events * p_treated))
    # Both figures move as a weighted sum of the intervals' terms in the score.
    weights = np.array([np.full(len(events), 1 / information.sum()), clock])
    derivatives = (
        treated.chain_to_curves(weights * (1 - p_treated), -weights * information),
        control.chain_to_curves(weights * p_treated, -weights * information),
    )
    return CurveCox(log_ratio, trend_score, derivatives)
