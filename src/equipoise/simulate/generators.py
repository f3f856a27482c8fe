"""The choices of `simulate.design`, each with its columns' roles and its planted truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from equipoise.numerics.arrays import Arrays
from equipoise.simulate import (
    clinical,
    imperfect,
    kang_schafer,
    loyalty,
    setoguchi,
    several,
    structured,
    survival,
)
from equipoise.simulate.clinical import PATIENT
from equipoise.spec.model import ORIGIN, SCALES, Simulate, Spec


@dataclass(frozen=True)
class Generator:
    draw: Callable[[Simulate, np.random.Generator], Arrays]
    roles: Mapping[str, Any]  # the `data` section
    truth: float | Callable[[Spec, Simulate], float | None]
    estimate: Mapping[str, Any] = field(default_factory=dict)  # what a simulation asks by default
    secondary: Mapping[str, float] = field(default_factory=dict)  # truths, by their metrics' prefix
    baseline: str | None = None  # a column that has the outcome before the treatment
    scales: tuple[str, ...] = tuple(scale for scale in SCALES if scale != "ratio")  # of `truth`


_BASE = structured.ROLES
_SURVEY = {**_BASE, "covariates": [*structured.COVARIATES, "urban"], "weights": "w"}
_LEVELS = {"subgroup.group.a": 0.0, "subgroup.group.b": 2.0}


def _hard(
    design: clinical.FollowUp | imperfect.Planted, covariates: list[str], **roles: object
) -> Generator:
    timed = isinstance(design, clinical.FollowUp)
    data = {**_BASE, "covariates": covariates, **({"time": "days"} if timed else {}), **roles}
    asked: dict[str, object] = {"horizon": clinical.FIVE_YEARS} if timed else {}
    asked = {"scale": "hazard_ratio"} if design is clinical.null_hazard else asked
    return Generator(design.draw, data, design.truth, asked)


GENERATORS = {
    "loyalty": Generator(loyalty.draw, loyalty.ROLES, loyalty.EFFECT),
    "loyalty_varied": Generator(
        loyalty.draw_varied,
        loyalty.VARIED_ROLES,
        loyalty.varied_truth,
        secondary=loyalty.SLOPES,
        baseline="spend_before",
        scales=("difference", "ratio"),
    ),
    "three_arms": Generator(
        several.three_arms,
        {**_BASE, "covariates": several.COVARIATES, "arms": list(several.ARMS)},
        several.arms_truth,
        secondary=several.CONTRASTS,
        scales=("difference",),
    ),
    "dose": Generator(
        several.dose,
        {**_BASE, "covariates": several.COVARIATES, "dose": True},
        several.dose_truth,
        {"doses": several.QUARTILES},
        {f"dose.{at:g}": float(several.response(at)) for at in several.QUARTILES},
    ),
    "setoguchi": Generator(setoguchi.draw, setoguchi.ROLES, setoguchi.truth),
    "kang_schafer": Generator(kang_schafer.draw, kang_schafer.ROLES, 0.0),
    "survival": Generator(survival.draw, survival.ROLES, survival.truth, {"horizon": 3}),
    "survey": Generator(structured.survey, _SURVEY, 1.0),
    "clustered": Generator(structured.clustered, {**_BASE, "cluster": "site"}, 1.0),
    "subgroups": Generator(structured.subgroups, _BASE, 1.0, {"subgroups": ["group"]}, _LEVELS),
    "negative_control": Generator(
        structured.negative_control,
        {**_BASE, "negative_controls": ["before"]},
        1.0,
        secondary={"negative_control.before": 0.0},
    ),
    "skewed_lab": _hard(clinical.skewed_lab, [*PATIENT, "crp"]),
    "u_shape": _hard(clinical.u_shape, [*PATIENT, "potassium"]),
    "dropout": _hard(clinical.dropout, [*PATIENT, "frailty"]),
    "null_hazard": _hard(clinical.null_hazard, [*PATIENT, "nt_probnp"]),
    "competing": _hard(clinical.competing, [*PATIENT, "stage"], event=1),
    "missing_covariate": _hard(imperfect.missing_covariate, [*PATIENT, "hba1c"], missing="impute"),
    "missing_outcome": _hard(imperfect.missing_outcome, [*PATIENT, "pressure"], missing="impute"),
    "guideline": _hard(imperfect.guideline, [*PATIENT, "ldl"]),
    "case_control": _hard(imperfect.case_control, [*PATIENT, "bmi"], weights="w"),
    "idle_category": _hard(imperfect.idle_category, [*imperfect.CUSTOMER, "region"]),
    "cluster_treatment": _hard(
        imperfect.cluster_treatment, [*PATIENT, "list_size"], cluster="clinic"
    ),
    "store_trial": _hard(imperfect.store_trial, ["age", "spend_before", "store"]),
}


def draw(options: Simulate, seed: int | Sequence[int]) -> Any:
    import pandas as pd  # not at the top: the `estimate` stage needs only the truths

    table = pd.DataFrame(GENERATORS[options.design].draw(options, np.random.default_rng(seed)))
    table.attrs[ORIGIN] = options.model_dump()
    return table


def planted_truth(origin: Mapping[str, Any] | None, spec: Spec) -> float | None:
    """The population's true value of what `spec` estimates, where the generator knows it."""
    if origin is None:
        return None
    options = Simulate.model_validate(dict(origin))
    generator = GENERATORS[options.design]
    asked = (spec.data.treatment, spec.data.outcome, spec.data.treated in (None, True, "1"))
    if asked != (generator.roles["treatment"], generator.roles["outcome"], True):
        return None
    listed = bool(spec.data.arms) != ("arms" in generator.roles)
    if listed or spec.data.baseline not in (None, generator.baseline):
        return None
    if callable(generator.truth):
        return generator.truth(spec, options) if spec.estimate.scale in generator.scales else None
    return generator.truth if spec.estimate.scale == "difference" else None
