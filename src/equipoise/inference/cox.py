"""The marginal hazard ratio: a weighted Cox model of the treatment alone, with Efron's ties.

With one binary term, a risk set is two running sums, so the fit and its residuals take one sort.
"""

import numpy as np

from equipoise.errors import DesignError
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Mask, at_risk, expit, sum_by

NO_RATIO = (
    "An arm has no event while the other is still followed, so the hazard ratio does not exist."
)


def log_hazard_ratio(
    time: Floats, event: Floats, weight: Floats, treated: Mask
) -> tuple[Statistic, Statistic]:
    """The log ratio, and the score for its drift over time (0 if hazards are proportional)."""
    units = np.flatnonzero(weight)
    times, slot = np.unique(time[units], return_inverse=True)
    own, arm, died = weight[units], treated[units], event[units] > 0

    # One entry for each event. The k-th of d tied ones meets a risk set that has lost k/d of them.
    tied = np.bincount(slot[died], minlength=len(times))
    when = np.repeat(np.arange(len(times)), tied)
    gone = (np.arange(len(when)) - (np.cumsum(tied) - tied)[when]) / tied[when]
    lost = [sum_by(slot, own * (side & died)) for side in (arm, ~arm)]
    risk_treated, risk_control = (
        at_risk(slot, own * side)[when] - gone * events[when]
        for side, events in zip((arm, ~arm), lost, strict=True)
    )
    mass = (lost[0] + lost[1])[when] / tied[when]
    if not (lost[0][when] @ (risk_control > 0) and lost[1][when] @ (risk_treated > 0)):
        raise DesignError(NO_RATIO)
    with np.errstate(divide="ignore"):
        offset = np.log(risk_treated) - np.log(risk_control)
    beta = solve_ratio(offset, mass, lost[0].sum())
    probability = expit(beta + offset)
    hazard = mass / (risk_control + np.exp(beta) * risk_treated)

    def score_residuals(factor: Floats) -> Floats:
        """Each unit's part of the score for the term treated * factor(time)."""
        scaled, residual = factor[when], np.empty(len(units))
        for side, ratio, deviation in (
            (arm, np.exp(beta), 1 - probability),
            (~arm, 1.0, -probability),
        ):
            exposure = ratio * scaled * hazard * deviation
            at_event = sum_by(when, scaled * deviation / tied[when] + gone * exposure, len(times))
            residual[side] = (
                died[side] * at_event[slot[side]]
                - sum_by(when, exposure, len(times)).cumsum()[slot[side]]
            )
        parts = np.zeros(len(time))
        parts[units] = own * residual
        return parts

    information = mass * probability * (1 - probability)
    influence = score_residuals(np.ones(len(times))) / information.sum()
    # Time is the share of events so far, centred so that the fitted ratio does not move the drift.
    clock = np.cumsum(lost[0] + lost[1]) / mass.sum()
    drift = score_residuals(clock - information @ clock[when] / information.sum())
    return Statistic(beta, influence, influence), Statistic(float(drift.sum()), drift, drift)


def solve_ratio(offset: Floats, mass: Floats, observed: float) -> float:
    """The log ratio at which the treated are expected to have the events that they had."""
    beta, low, high = 0.0, -50.0, 50.0
    for _ in range(200):
        probability = expit(beta + offset)
        step = (observed - float(mass @ probability)) / max(
            float(mass @ (probability * (1 - probability))), 1e-300
        )
        if abs(step) < 1e-9:
            return float(beta + step)
        low, high = (beta, high) if step > 0 else (low, beta)
        beta = beta + step if low < beta + step < high else (low + high) / 2
    raise DesignError("The hazard ratio did not converge; an arm has next to no events.")
