"""The sub-models of a propensity score."""

from equipoise.core import Findings
from equipoise.report.blocks import Table


def table(findings: Findings) -> Table:
    lines = [[name, f"{weight:.2f}"] for name, weight in findings.submodel_weights().items()]
    return Table("The sub-models' weights in the score", ["Sub-model", "Weight"], lines)
