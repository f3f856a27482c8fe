"""The choices of `simulate.design`, each with its columns' roles and its planted truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from equipoise.numerics.arrays import Columns
from equipoise.simulate import kang_schafer, loyalty, setoguchi, structured, survival
from equipoise.spec.model import ORIGIN, Simulate, Spec


@dataclass(frozen=True)
class Generator:
    draw: Callable[[Simulate, np.random.Generator], Columns]
    roles: Mapping[str, Any]  # the `data` section
    truth: float | Callable[[Spec, Simulate], float | None]
    estimate: Mapping[str, Any] = field(default_factory=dict)  # what a simulation asks by default
    secondary: Mapping[str, float] = field(default_factory=dict)  # truths, by their metrics' prefix


_BASE = structured.ROLES
_SURVEY = {**_BASE, "covariates": [*structured.COVARIATES, "urban"], "weights": "w"}
_LEVELS = {"subgroup.group.a": 0.0, "subgroup.group.b": 2.0}

GENERATORS = {
    "loyalty": Generator(loyalty.draw, loyalty.ROLES, loyalty.EFFECT),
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
    return generator.truth(spec, options) if callable(generator.truth) else generator.truth
