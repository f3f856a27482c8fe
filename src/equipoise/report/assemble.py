"""Makes the report's tables."""

from equipoise.core import Findings
from equipoise.report import design_tables, effect_tables
from equipoise.report.blocks import Table


def terminal_tables(findings: Findings) -> list[Table]:
    tables = [
        design_tables.flow(findings),
        design_tables.balance(findings, 30),
        design_tables.pair_balance(findings),
        design_tables.codes(findings),
        design_tables.submodels(findings),
        effect_tables.outcomes(findings),
        effect_tables.doses(findings),
        effect_tables.survival(findings),
        effect_tables.modifiers(findings),
        effect_tables.segments(findings),
        effect_tables.subgroups(findings),
        effect_tables.controls(findings),
        effect_tables.analyses(findings),
    ]
    return [table for table in tables if table]
