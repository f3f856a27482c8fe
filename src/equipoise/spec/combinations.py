"""Parameters that are valid alone, and have no answer together."""

from equipoise.errors import InputError
from equipoise.spec.model import Spec


def check_combinations(spec: Spec) -> None:
    if spec.data.outcome is None:
        if spec.propensity.groups == "auto":
            raise InputError("propensity.groups: auto needs data.outcome.")
        return
    _check_follow_up(spec)
    if spec.data.baseline and spec.data.time:
        raise InputError("data.baseline cannot go with data.time: an event has no earlier value.")
    if spec.data.baseline and spec.estimate.scale != "difference":
        raise InputError(
            f"data.baseline cannot go with estimate.scale {spec.estimate.scale}, since a change "
            "can be negative. For a ratio, make the baseline one of data.covariates instead."
        )


def _check_follow_up(spec: Spec) -> None:
    chosen = spec.estimate
    if not spec.data.time:
        if spec.data.event is not None:
            raise InputError("data.event needs a follow-up time. Name its column in data.time.")
        if chosen.scale in ("hazard_ratio", "rmst") or chosen.horizon:
            asked = "estimate.horizon" if chosen.horizon else f"estimate.scale {chosen.scale}"
            raise InputError(f"{asked} needs a follow-up time. Name its column in data.time.")
        return
    if chosen.scale == "ratio":
        raise InputError("With data.time, estimate.scale must say risk_ratio or hazard_ratio.")
    if chosen.scale != "hazard_ratio" and not chosen.horizon:
        raise InputError(
            f"With data.time, estimate.scale {chosen.scale} needs estimate.horizon, the time at "
            "which to compare. Set it, or set estimate.scale to hazard_ratio."
        )
    if chosen.modifiers and not chosen.horizon:
        raise InputError(
            "With data.time, estimate.modifiers needs estimate.horizon: they describe the "
            "difference in risk at that time."
        )
    if spec.used().get("weight.normalise") is False:
        raise InputError(
            "With data.time, weight.normalise must be true: a survival curve normalises its "
            "weights."
        )
