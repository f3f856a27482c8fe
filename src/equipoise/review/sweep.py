"""A grid of designs. It reads the cohort's file, and never the outcomes'."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import prod
from typing import Any

from equipoise.analysis.chain import Chain
from equipoise.analysis.shared import Shared
from equipoise.core import MAIN, Cohort, Metrics, footprint
from equipoise.core.results import unit_variance
from equipoise.core.verdict import worst_balance
from equipoise.errors import EquipoiseError, InputError, ResourceError, quoted
from equipoise.numerics.workers import completed
from equipoise.pipeline import artifacts
from equipoise.spec import limits
from equipoise.spec.file import parse_yaml
from equipoise.spec.model import Spec, every_key
from equipoise.spec.resolve import resolve_blind, validate, with_changes
from equipoise.study import files

_SECTIONS = ("method", "estimand", "propensity", "match", "weight")


@cache
def cohort() -> Cohort:
    return artifacts.load(files.COHORT)[MAIN]


@dataclass(frozen=True)
class Trial:
    changes: dict[str, Any]
    params: dict[str, Any] | None = None
    metrics: Metrics | None = None
    problem: str = ""  # why there is no such design

    def rank(self, estimand: str) -> tuple[float, ...]:
        """Passing designs for this estimand first, by what they keep; the rest by balance."""
        if self.metrics is None or self.params is None:
            return (2,)
        found: dict[str, Any] = self.metrics
        if found["verdict"] != "pass":
            return 1, worst_balance(found)
        variance = unit_variance(found)
        return 0, self.params["estimand"] != estimand, -round(found["target_kept"], 2), variance


def grid(axes: list[str], params: dict[str, Any]) -> list[Trial]:
    """The distinct designs. A bad key or value is an error before any work."""
    values: dict[str, list[Any]] = {}
    for axis in axes:
        key, _, listed = (part.strip() for part in axis.partition("="))
        if not listed or key in values:
            raise InputError(
                f"{quoted(axis)}: give each key once, with its values, as in "
                "match.caliper=0.05,0.1,0.2."
            )
        values[key] = parse_yaml(f"[{listed}]", f"The values of {key}")
        for value in values[key]:
            validate(Spec, with_changes(params, {key: value}), every_key())
        if key.split(".")[0] not in _SECTIONS:
            raise InputError(
                f"{key} is not part of a design on one cohort. "
                f"A sweep varies {', '.join(_SECTIONS)}."
            )
    limits.enforce(prod(map(len, values.values())), limits.SWEEP_DESIGNS, "designs in the sweep")
    trials: dict[str, Trial] = {}
    for chosen in product(*values.values()):
        changes = dict(zip(values, chosen, strict=True))
        try:
            spec = resolve_blind(
                with_changes(params, {**changes, "balance.override": None, "analyses": {}})
            )
        except InputError as error:
            trials[files.digest(changes)] = Trial(changes, problem=str(error))
            continue
        read = {key: value for key, value in changes.items() if key in spec.used()}
        trials.setdefault(files.digest(spec.used()), Trial(read, spec.model_dump(mode="json")))
    if not any(trial.params for trial in trials.values()):
        raise InputError(next(iter(trials.values())).problem)
    return list(trials.values())


def run_trials(
    trials: list[Trial], workers: int | None, advance: Callable[[int], None]
) -> list[Trial]:
    done, shape = {}, footprint.Shape.of(cohort.__wrapped__())
    need = max(footprint.needed(resolve_blind(at.params), shape)[0] for at in trials if at.params)
    for trial, result in completed(_try, trials, workers, need=need):
        done[id(trial)] = result
        advance(1)
    return [done[id(trial)] for trial in trials]


def _try(trial: Trial) -> Trial:
    if trial.params is None:
        return trial
    spec = resolve_blind(trial.params)
    needed = [role for role in spec.roles() if role[0].startswith("match.")]
    if absent := [role for role in needed if role[1] not in cohort().columns]:
        advice = f"Run once with it in {absent[0][0]}, then sweep."
        return Trial(trial.changes, problem=f"The cohort lacks {quoted(absent[0][1])}. {advice}")
    if coded := [name for name in spec.within if name in cohort().levels]:
        return Trial(
            trial.changes, problem=f"{quoted(coded[0])} is read as categories, not numbers."
        )
    try:
        chain = Chain(spec, {"cohort": lambda: Shared.of(MAIN, cohort())}).run(
            "propensity", "balance"
        )
    except ResourceError:
        raise
    except EquipoiseError as error:
        return Trial(trial.changes, problem=str(error))
    return Trial(trial.changes, trial.params, chain.metrics("adjust") | chain.metrics("balance"))
