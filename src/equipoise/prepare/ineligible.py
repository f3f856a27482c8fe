"""The rows that a rule left out, put back into the roster and the cohort flow."""

from dataclasses import replace

import numpy as np
import pandas as pd

from equipoise.core import Attrition, Cohort, Roster
from equipoise.core.verdict import FlowStep
from equipoise.numerics.arrays import Mask
from equipoise.prepare import labels
from equipoise.prepare.eligible import for_every_row
from equipoise.prepare.table import Table
from equipoise.spec.model import Spec


def among_all(
    roster: Roster, cohort: Cohort, rules: Attrition, table: Table, spec: Spec
) -> tuple[Roster, Cohort]:
    """`roster` and `cohort` are of the eligible rows of `table`."""
    met, ids = rules.codes == 0, pd.Series(np.arange(len(rules.codes)))
    if spec.data.id:
        ids = labels.identifiers(for_every_row(table, spec, spec.data.id), table.typed)
    # An ineligible row is in the arm of the eligible ones with its treatment, or else in none.
    level = labels.categories(for_every_row(table, spec, spec.data.treatment))[0].codes + 1
    arms = np.full(level.max() + 1, -1, dtype=np.int8)
    arms[level[met]] = roster.arm
    arm, codes = arms[level], rules.codes.copy()
    codes[met] = np.where(roster.excluded.codes, roster.excluded.codes + len(rules.reasons), 0)

    def step(name: str, rows: Mask, sign: int) -> FlowStep:
        unknown, *counts = sign * np.bincount(
            arm[rows] + 1, minlength=1 + len(cohort.treatment.names)
        )
        by_arm = dict(zip(cohort.treatment.names, counts, strict=True))
        return FlowStep(step=name, counts=by_arm, unknown=unknown, rule=sign < 0)

    steps = [step(name, rules.codes == code, -1) for code, name in enumerate(rules.reasons, 1)]
    flow = [step(cohort.flow[0].step, np.ones_like(met), 1), *steps, *cohort.flow[1:]]
    excluded = Attrition([*rules.reasons, *roster.excluded.reasons], codes)
    return Roster(ids, arm, excluded), replace(
        cohort, row=np.flatnonzero(met)[cohort.row], flow=flow
    )
