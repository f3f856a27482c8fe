"""The registered plan, its amendments, and whether a run followed it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from equipoise.core.document import Document
from equipoise.errors import InputError, counted
from equipoise.migrations.records import added_defaults, matched_with_linear_model
from equipoise.spec.model import Spec
from equipoise.spec.secondary import by_entry
from equipoise.study import files


class Plan(Document):
    registered: str  # the time, in UTC
    reason: str | None  # why the earlier plan was amended
    params: dict[str, Any]  # the parameters that bear on the result, under dotted keys
    data: str | None  # the input's hash, unless the input is simulated
    estimates_seen: int
    commit: str | None

    @property
    def digest(self) -> str:
        return files.digest(self.model_dump_json())

    def timing(self) -> str:
        """Say when the plan was registered, and whether any estimate had been seen by then."""
        if not self.estimates_seen:
            return f"{self.registered}, before any estimate"
        return f"{self.registered}, after {counted(self.estimates_seen, 'estimate')} had been seen"


class Protocol(Document):
    """The content of protocol.json. The last plan is the one in force."""

    format: Literal[2] = 2
    plans: list[Plan] = []


class Standing(Document):
    """The plans that existed when a run was made, and how the run deviated from the last."""

    plans: list[Plan]
    deviations: list[str]

    @property
    def tag(self) -> str:
        return "deviated" if self.deviations else "followed"

    def summary(self) -> str:
        sentences = [f"The plan was registered on {plan.timing()}." for plan in self.plans[:1]]
        for plan in self.plans[1:]:
            sentences.append(
                f"It was amended on {plan.timing()}, for this reason: “{plan.reason}”."
            )
        if self.deviations:
            ways = counted(len(self.deviations), "way")
            return " ".join([*sentences, f"This run deviates from the plan in {ways}:"])
        return " ".join([*sentences, "This run followed the plan."])


def path() -> Path:
    return files.home() / files.PROTOCOL


def read_plans() -> list[Plan]:
    try:
        return files.read_document(path(), Protocol).plans if path().exists() else []
    except ValidationError:
        raise InputError(f"{files.PROTOCOL} is damaged. Restore it from git or MLflow.") from None


def plan_digests() -> list[str]:
    return [plan.digest for plan in read_plans()]


def planned_linear() -> list[str]:
    """Name the analyses whose `outcome_model: auto` the plan in force holds to `linear`."""
    plans = read_plans()
    return matched_with_linear_model(plans[-1].params) if plans else []


def planned_params(spec: Spec) -> dict[str, Any]:
    """Return the parameters that a plan fixes. It fixes the input by hash, and not by path."""
    unplanned = ("data.path", "report.")
    return {key: value for key, value in spec.used().items() if not key.startswith(unplanned)}


def standing(spec: Spec, input_hash: str | None, digests_in_mlflow: list[str]) -> Standing | None:
    """Compare an analysis with the plan in force. Return None if no plan was ever registered."""
    plans, deviations = read_plans(), []
    if set(digests_in_mlflow) - {plan.digest for plan in plans}:
        deviations.append(f"{files.PROTOCOL} lacks a plan as it was registered in MLflow")
    if plans:
        deviations += _changed_params(plans[-1], spec)
        if input_hash != plans[-1].data:
            deviations.append("the input is not the one that was registered")
    return Standing(plans=plans, deviations=deviations) if plans or deviations else None


def _changed_params(plan: Plan, spec: Spec) -> list[str]:
    """Describe each way in which the parameters differ from the plan's."""
    planned, actual = by_entry(plan.params), by_entry(planned_params(spec))
    changes = []
    shared_rules = [key for key in planned if key in actual and key.startswith("cohort.include")]
    if shared_rules != [key for key in actual if key in shared_rules]:
        changes.append("the rules of cohort.include are in another order")
    # A key that the plan lacks, as when a later release adds it, is no deviation at its default.
    harmless = set(added_defaults(spec)) - set(planned)
    for key in planned | actual:
        before, after = _value_text(planned, key), _value_text(actual, key)
        if before != after and key not in harmless:
            changes.append(f"{key} is {after}; in the plan it is {before}")
    return changes


def _value_text(params: Mapping[str, object], key: str) -> str:
    return json.dumps(params[key], ensure_ascii=False) if key in params else "not used"
