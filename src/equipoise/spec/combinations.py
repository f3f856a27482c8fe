"""Parameters that are valid alone, and have no answer together."""

from equipoise.errors import InputError, listing
from equipoise.spec.methods import METHODS
from equipoise.spec.model import Spec
from equipoise.spec.names import fold


def check_combinations(spec: Spec) -> None:
    _check_treatment(spec)
    _check_matching(spec)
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


def _check_treatment(spec: Spec) -> None:
    data, chosen, kind = spec.data, spec.estimate, spec.data.kind
    if data.arms and data.dose:
        raise InputError("data.arms cannot go with data.dose. Choose levels, or a number.")
    if chosen.doses and not data.dose:
        raise InputError("estimate.doses needs data.dose: true.")
    if kind == "two":
        if data.codes and not data.score and spec.propensity.model != "lasso":
            raise InputError("data.codes needs propensity.model lasso: no other model reads them.")
        return
    if not METHODS[spec.method].given(kind):
        able = [name for name, method in METHODS.items() if method.given(kind)]
        raise InputError(f"method {spec.method} cannot go with data.{kind}. Use {listing(able)}.")
    lacking = {
        "data.codes": data.codes,
        "data.score": data.score,
        f"propensity.model {spec.propensity.model}": spec.propensity.model != "logistic",
        "estimate.modifiers": chosen.modifiers,
    }
    if data.dose:
        lacking |= {
            "data.treated": data.treated is not None,
            "data.time": data.time,
            "weight.trim": spec.weight.trim,
            f"estimate.scale {chosen.scale}": chosen.scale != "difference",
        }
    for key in (key for key, given in lacking.items() if given):
        raise InputError(f"{key} cannot go with data.{kind}. Leave it at its default.")
    arms = [fold(arm) for arm in data.arms or ()]
    if len(set(arms)) < len(arms):
        raise InputError("data.arms names a value twice.")
    if arms and spec.estimand == "ATT" and data.treated is None:
        raise InputError("With data.arms, the ATT needs data.treated: the arm that it is about.")


def _check_matching(spec: Spec) -> None:
    if spec.method == "nearest" and spec.estimand == "ATE" and not spec.match.replace:
        raise InputError(
            "method nearest gives estimand ATE only with replacement. Set match.replace to true, "
            "or method to full."
        )
    if spec.method == "radius" and spec.match.caliper is None:
        raise InputError("method radius needs a match.caliper, which is its radius.")
    if spec.method == "radius" and len(spec.within) > 1:
        raise InputError(
            "method radius takes one column in match.within. Put the others in match.exact, with "
            "match.cutpoints."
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
