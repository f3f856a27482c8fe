"""What the page, the manuscript and the summary are written from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from equipoise.core import Findings, Profile


@dataclass(frozen=True)
class Plan:
    """How the run stands to a registered one."""

    standing: str
    deviations: list[str]


@dataclass(frozen=True)
class Changes:
    since: str
    settings: list[str]
    before: Mapping[str, Any]  # the metrics then


@dataclass(frozen=True)
class Study:
    findings: Findings
    profile: Profile
    provenance: Mapping[str, str]
    tally: str  # what else was tried
    plan: Plan | None = None
