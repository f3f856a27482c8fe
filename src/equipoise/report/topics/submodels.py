"""The sub-models of a propensity score."""

from equipoise.core import Findings
from equipoise.report.blocks import Table


def table(findings: Findings) -> Table:
    lines = [
        [key.removeprefix("submodel_weight."), f"{weight:.2f}"]
        for key, weight in findings.design.items()
        if key.startswith("submodel_weight.")
    ]
    return Table("The sub-models' weights in the score", ["Sub-model", "Weight"], lines)
