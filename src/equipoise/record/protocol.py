"""The registered plan, its amendments, and how a run stands to it."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from equipoise.core.document import Document
from equipoise.errors import InputError, counted
from equipoise.spec.further import by_entry
from equipoise.spec.model import Spec
from equipoise.study import files

# The tag of a registration's run, which holds the plan's digest.
PLAN = "equipoise.plan"


class Plan(Document):
    registered: str  # in UTC
    reason: str | None  # for an amendment
    params: dict[str, Any]  # those that bear on the result, under dotted keys
    data: str | None  # the input's hash; a simulated one follows from the parameters
    estimates_seen: int
    commit: str | None

    @property
    def digest(self) -> str:
        return files.digest(self.model_dump_json())


class Protocol(Document):
    format: Literal[2] = 2
    plans: list[Plan] = []  # the last is in force


class Standing(Document):
    """What a run's record keeps of the protocol."""

    plans: list[Plan]
    deviations: list[str]

    @property
    def tag(self) -> str:
        return "deviated" if self.deviations else "followed"

    def sentences(self) -> list[str]:
        found = []
        for number, plan in enumerate(self.plans):
            seen = counted(plan.estimates_seen, "estimate")
            when = f"after {seen} had been seen" if plan.estimates_seen else "before any estimate"
            found.append(
                f"It was amended on {plan.registered}, {when}, for this reason: “{plan.reason}”."
                if number
                else f"The plan was registered on {plan.registered}, {when}."
            )
        ways = f"deviates from the plan in {counted(len(self.deviations), 'way')}:"
        return [*found, f"This run {ways if self.deviations else 'followed the plan.'}"]


def path() -> Path:
    return files.home() / files.PROTOCOL


def read() -> Protocol:
    try:
        return files.read_document(path(), Protocol) if path().exists() else Protocol()
    except ValidationError:
        raise InputError(f"{files.PROTOCOL} is damaged. Restore it from git or MLflow.") from None


def digests() -> list[str]:
    return [plan.digest for plan in read().plans]


def planned(spec: Spec) -> dict[str, Any]:
    """The input is known by its hash, not by its name."""
    unplanned = ("data.path", "report.")
    return {key: value for key, value in spec.used().items() if not key.startswith(unplanned)}


def standing(spec: Spec, data: str | None, registered: list[str]) -> Standing | None:
    """`registered` are the digests of the plans that MLflow has for this study."""
    plans, deviations = read().plans, []
    if set(registered) - {plan.digest for plan in plans}:
        deviations.append(f"{files.PROTOCOL} lacks a plan as it was registered in MLflow")
    if not plans:
        return Standing(plans=[], deviations=deviations) if deviations else None
    then, now = by_entry(plans[-1].params), by_entry(planned(spec))
    orders = ([key for key in own if key in then and key in now] for own in (then, now))
    if len({tuple(key for key in own if key.startswith("cohort.include")) for own in orders}) > 1:
        deviations.append("the rules of cohort.include are in another order")
    # A key that a later release added, or that only another method reads, is none at its default.
    idle = {key for key in now if key not in then} & set(spec.added_defaults())
    for key in dict.fromkeys([*then, *now]):
        before, after = (
            json.dumps(own[key], ensure_ascii=False) if key in own else "not used"
            for own in (then, now)
        )
        if before != after and key not in idle:
            deviations.append(f"{key} is {after}; in the plan it is {before}")
    if data != plans[-1].data:
        deviations.append("the input is not the one that was registered")
    return Standing(plans=plans, deviations=deviations)
