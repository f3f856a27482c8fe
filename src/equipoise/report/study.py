"""What the page, the manuscript and the summary are written from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from equipoise.core import Findings, Profile


@dataclass(frozen=True)
class Plan:
    """Whether the run follows its registered plan, and where it does not."""

    standing: str
    deviations: list[str]


@dataclass(frozen=True)
class Changes:
    """How the run differs from an earlier one."""

    since: str
    settings: list[str]
    before: Mapping[str, Any]  # These are the earlier run's metrics.


@dataclass(frozen=True)
class Study:
    findings: Findings
    profile: Profile
    provenance: Mapping[str, str]
    tally: str  # This sentence says what else was tried.
    plan: Plan | None = None
