"""The marginal hazard ratio: a weighted Cox model of the treatment alone, with Efron's ties.

With one binary term, a risk set is two running sums, so the fit and its residuals take one sort.
"""

import numpy as np

from equipoise.errors import DesignError
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Mask, at_risk, expit, sum_by

NO_HAZARD_RATIO = (
    "An arm has no event while the other is still followed, so the hazard ratio does not exist."
)


def log_hazard_ratio(
    time: Floats, event: Floats, weight: Floats, treated: Mask
) -> tuple[Statistic, Statistic]:
    """Return the log ratio, and the score for its trend, which is about 0 if it is constant."""
    is_kept = weight != 0
    cox = _Cox(time[is_kept], event[is_kept] > 0, weight[is_kept], treated[is_kept])
    influence, trend = np.zeros(len(time)), np.zeros(len(time))
    influence[is_kept] = cox.score_residuals(np.ones(cox.n_times)) / cox.information.sum()
    trend[is_kept] = cox.score_residuals(cox.centred_clock())
    trend_score = Statistic(float(trend.sum()), trend, trend)
    return Statistic(cox.log_ratio, influence, influence), trend_score


class _Cox:
    """The fitted model. Its partial likelihood has one factor for each event, in order of time."""

    def __init__(self, time: Floats, event: Mask, weight: Floats, treated: Mask) -> None:
        self.event, self.weight, self.treated = event, weight, treated
        distinct_times, self.time_of_unit = np.unique(time, return_inverse=True)
        self.n_times = len(distinct_times)
        n_events = np.bincount(self.time_of_unit[event], minlength=self.n_times)
        self.time_of_event = when = np.repeat(np.arange(self.n_times), n_events)
        self.n_tied = n_events[when]
        # By Efron's method, the k-th of d tied events meets a risk set that has lost k/d of them.
        earlier_events = (n_events.cumsum() - n_events)[when]
        self.share_gone = (np.arange(len(when)) - earlier_events) / self.n_tied

        treated_events, treated_at_risk = self._events_and_risk_sets(treated)
        control_events, control_at_risk = self._events_and_risk_sets(~treated)
        if not (
            treated_events[when] @ (control_at_risk > 0)
            and control_events[when] @ (treated_at_risk > 0)
        ):
            raise DesignError(NO_HAZARD_RATIO)
        self.events_by_time = treated_events + control_events
        event_weight = self.events_by_time[when] / self.n_tied
        with np.errstate(divide="ignore"):
            log_odds_at_risk = np.log(treated_at_risk) - np.log(control_at_risk)
        self.log_ratio = solve_score_equation(log_odds_at_risk, event_weight, treated_events.sum())
        self.p_treated = expit(self.log_ratio + log_odds_at_risk)
        self.baseline = event_weight / (control_at_risk + np.exp(self.log_ratio) * treated_at_risk)
        self.information = event_weight * self.p_treated * (1 - self.p_treated)

    def _events_and_risk_sets(self, in_arm: Mask) -> tuple[Floats, Floats]:
        """Return an arm's weight of events at each time, and its weight at risk at each event."""
        events = sum_by(self.time_of_unit, self.weight * (in_arm & self.event))
        risk_sets = at_risk(self.time_of_unit, self.weight * in_arm)[self.time_of_event]
        return events, risk_sets - self.share_gone * events[self.time_of_event]

    def centred_clock(self) -> Floats:
        """Return the share of events by each time, centred to be orthogonal to the fitted ratio."""
        clock = np.cumsum(self.events_by_time) / self.events_by_time.sum()
        return clock - self.information @ clock[self.time_of_event] / self.information.sum()

    def score_residuals(self, function_of_time: Floats) -> Floats:
        """Return each unit's part of the score for the treatment times this function."""
        when, residual = self.time_of_event, np.empty(len(self.weight))
        for treatment, in_arm in ((1, self.treated), (0, ~self.treated)):
            centred = function_of_time[when] * (treatment - self.p_treated)
            expected = np.exp(treatment * self.log_ratio) * self.baseline * centred
            at_own_event = centred / self.n_tied + self.share_gone * expected
            exit_time = self.time_of_unit[in_arm]
            residual[in_arm] = (
                self.event[in_arm] * sum_by(when, at_own_event, self.n_times)[exit_time]
                - sum_by(when, expected, self.n_times).cumsum()[exit_time]
            )
        return self.weight * residual


def solve_score_equation(log_odds_at_risk: Floats, events: Floats, treated_events: float) -> float:
    """Find the log ratio at which the treated are expected to have the events that they had.

    This is Newton's method, with bisection wherever a step would leave the bracket.
    """
    log_ratio, low, high = 0.0, -50.0, 50.0
    for _ in range(200):
        p_treated = expit(log_ratio + log_odds_at_risk)
        information = max(float(events @ (p_treated * (1 - p_treated))), 1e-300)
        step = (treated_events - float(events @ p_treated)) / information
        if abs(step) < 1e-9:
            return float(log_ratio + step)
        low, high = (log_ratio, high) if step > 0 else (low, log_ratio)
        log_ratio = log_ratio + step if low < log_ratio + step < high else (low + high) / 2
    raise DesignError("The hazard ratio did not converge; an arm has next to no events.")
