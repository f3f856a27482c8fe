"""An interval that allows for the errors seen in many negative controls (Schuemie and others)."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from equipoise.core import Outcome, Outcomes
from equipoise.core.estimate import Calibration
from equipoise.errors import DesignError
from equipoise.inference.interval import Measurement
from equipoise.numerics.arrays import Floats
from equipoise.outcomes import Kind
from equipoise.spec.model import RATIOS, Spec

FEWEST = 20
_SAME_UNITS = 10  # a control whose SD differs by more than this factor is in other units
_TOO_BIASED = 0.25  # OHDSI's limit, for logarithms


def comparable(outcomes: Outcomes, spec: Spec) -> list[str]:
    """The controls that have the effect's own scale, if there are enough to look."""
    scale, main = spec.estimate.scale, outcomes.by_name[str(spec.data.outcome)]
    binary = main.kind in ("binary", "survival")

    def fits(control: Outcome) -> bool:
        values = control.values[control.observed]
        if scale in ("hazard_ratio", "rmst") or not len(values):
            return False
        if scale == "ratio" or binary:
            return values.min() >= 0 if scale == "ratio" else control.kind == "binary"
        spread = values.std() / main.values[main.observed].std()
        return scale == "difference" and 1 / _SAME_UNITS < spread < _SAME_UNITS

    names = spec.data.negative_controls
    enough = len(names) >= FEWEST and len(spec.data.arms or ()) < 3
    return [name for name in names if enough and fits(outcomes.by_name[name])]


def on_scale(control: Kind) -> list[Measurement]:
    """Nothing, if its ratio does not exist."""
    [pair] = control.sample.cohort.treatment.contrasts.values()
    try:
        return [control.measure(control.contrast(control.spec.estimate.scale, pair))]
    except DesignError:
        return []


def calibrate(
    contrasts: dict[str, Measurement], controls: dict[str, Measurement], spec: Spec
) -> tuple[Calibration | None, list[str]]:
    """Also returns notes."""
    scale, named = spec.estimate.scale, len(spec.data.negative_controls)
    controls = {name: own for name, own in controls.items() if own.variance > 0}
    have = (
        f"{len(controls)} of the {named} negative controls have an estimate on the effect's scale"
    )
    if len(controls) < FEWEST:
        why = f"{have}, and that takes {FEWEST}"
        if scale in ("hazard_ratio", "rmst"):
            why = f"a negative control has no follow-up time, and so no {scale.replace('_', ' ')}"
        why = "that is for one contrast, not several" if len(contrasts) > 1 else why
        return None, [f"The interval is not calibrated: {why}."] * (named >= FEWEST)
    [main] = contrasts.values()
    values, variances = np.array([(own.value, own.variance) for own in controls.values()]).T
    mean, spread = _systematic_error(values, variances)
    shifted = Measurement(main.value - mean, main.variance + spread)
    # The interval also allows for how little so few controls say of the mean and the spread.
    unsure = 1 / float(np.sum(1 / (spread + variances)))
    wider = replace(
        shifted, variance=shifted.variance + unsure, freedom=min(main.freedom, len(values) - 1)
    )
    error = _mean_absolute(mean, math.sqrt(spread))
    notes = [f"Only {have}; the calibration rests on those."] * (len(controls) < named)
    if scale in RATIOS and error > _TOO_BIASED:
        notes.append(
            f"The negative controls show a mean systematic error of {error:.2f} on the log scale. "
            f"Over {_TOO_BIASED} is commonly taken as too biased to report, calibrated or not."
        )
    fitted = Calibration(
        controls={name: own.effect(scale) for name, own in controls.items()},
        mean=mean,
        sd=math.sqrt(spread),
        systematic_error=error,
        effect=wider.effect(scale).model_copy(update={"se": math.sqrt(shifted.variance)}),
    )
    return fitted, notes


def _systematic_error(values: Floats, variances: Floats) -> tuple[float, float]:
    """The mean and the variance that are most likely, with the mean profiled out."""

    def means(spreads: Floats) -> Floats:
        precision = 1 / (spreads[:, None] + variances)
        return precision @ values / precision.sum(axis=1)

    low, high = 0.0, float(np.ptp(values))
    for _ in range(6):  # on grids, since the likelihood can have several peaks
        sds = np.linspace(low, high, 201)
        total = sds[:, None] ** 2 + variances
        deviance = np.sum(np.log(total) + (values - means(sds**2)[:, None]) ** 2 / total, axis=1)
        best = int(deviance.argmin())
        low, high = sds[max(best - 1, 0)], sds[min(best + 1, 200)]
    return float(means(sds**2)[best]), float(sds[best] ** 2)


def _mean_absolute(mean: float, sd: float) -> float:
    if not sd:
        return abs(mean)
    return 2 * sd * NormalDist().pdf(mean / sd) + mean * (2 * NormalDist().cdf(mean / sd) - 1)
