"""Lists where a release changed numbers on purpose, so that an audit can say why they differ."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Correction:
    release: str
    description: str
    # If the effects are unchanged, this pattern matches the only metrics that did change.
    only_metrics: str = ""
    # This says whether a run with these dotted parameters is affected.
    applies: Callable[[Mapping[str, Any]], object] = lambda used: True

    def explains_side_metric(self, key: str) -> bool:
        return bool(self.only_metrics and re.fullmatch(self.only_metrics, key))


def _has_expressions(used: Mapping[str, Any]) -> bool:
    """Return whether the main analysis or a secondary one has a rule or a derived column."""
    changed_keys = [key for name in used if name.startswith("analyses.") for key in used[name]]
    in_secondary = any(key.startswith("cohort") for key in changed_keys)
    return in_secondary or bool(used.get("cohort.include") or used.get("cohort.derive"))


CORRECTIONS = (
    Correction(
        "0.2.0", "Rosenbaum's bound has 2.5% a side, and none with clusters", "rosenbaum_gamma"
    ),
    Correction("0.2.0", "the E-value follows the reported interval", "e_value(_ci)?"),
    Correction("0.2.0", "target_kept counts the rows with missing values", "target_kept"),
    Correction("0.2.0", "the test of interaction allows for few clusters", r"interaction_p\..*"),
    Correction("0.2.0", "the verdict judges distributions, common support and outliers"),
    Correction(
        "0.2.0",
        "the flexible outcome model works on ranks and uses the sampling weights",
        applies=lambda used: used["estimate.outcome_model"] == "flexible",
    ),
    Correction(
        "0.2.0",
        "matched controls stand for their treated units' sampling weights",
        applies=lambda used: used["data.weights"] and "match.exact" in used,
    ),
    Correction(
        "0.2.0",
        "a penalised or learned score does not depend on the order of a category's labels",
        applies=lambda used: used["propensity.model"] in ("ridge", "boosting", "forest"),
    ),
    Correction(
        "0.2.0",
        "a forest's trees each learn from 12,000 rows of a table with over 24,000",
        applies=lambda used: used["propensity.model"] == "forest",
    ),
    Correction("0.2.0", "files keep their stored types, and more spellings are a missing value"),
    Correction(
        "0.2.0",
        "where exact balance is infeasible, all levels of a category share the shortfall",
        applies=lambda used: used["method"] in ("entropy", "cbps"),
    ),
    Correction(
        "0.2.0",
        "a few rows with a missing value in one arm only are left out",
        applies=lambda used: used["data.missing"] == "indicator",
    ),
    Correction(
        "0.2.0",
        "a missing negative control leaves out no row",
        applies=lambda used: used["data.negative_controls"] and used["data.missing"] != "error",
    ),
    Correction(
        "0.3.0",
        "rules and derived columns are corrected: some expressions, such as x // 10, age(b, a) or "
        "a CASE over a missing value, did not select what they say. docs/plan.md gives their "
        "meaning now",
        applies=_has_expressions,
    ),
)


def version_numbers(release: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", release)]


def since(release: str, used: Mapping[str, Any]) -> list[Correction]:
    """Return the corrections after this release that affect a run with these parameters."""
    return [
        correction
        for correction in CORRECTIONS
        if version_numbers(correction.release) > version_numbers(release)
        and correction.applies(used)
    ]
