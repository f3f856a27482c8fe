"""The rows that a rule left out, put back into the roster and the cohort flow."""

from dataclasses import replace

import numpy as np
import pandas as pd

from equipoise.core import Attrition, Cohort, Roster
from equipoise.core.attrition import FlowStep
from equipoise.prepare.eligible import for_every_row
from equipoise.spec.model import Spec
from equipoise.tables import labels
from equipoise.tables.table import Table


def among_all(
    roster: Roster, cohort: Cohort, rules: Attrition, table: Table, spec: Spec
) -> tuple[Roster, Cohort]:
    """`roster` and `cohort` are of the eligible rows of `table`."""
    met, ids = rules.reason_of_row == 0, pd.Series(np.arange(len(rules.reason_of_row)))
    if spec.data.id:
        ids = labels.identifiers(for_every_row(table, spec, spec.data.id), table.typed)
    # An ineligible row is in the arm of the eligible ones with its treatment, or else in none.
    level = labels.categories(for_every_row(table, spec, spec.data.treatment))[0].codes + 1
    arms = np.full(level.max() + 1, -1, dtype=np.int8)
    arms[level[met]] = roster.group
    arm, codes = arms[level], rules.reason_of_row.copy()
    codes[met] = np.where(
        roster.excluded.reason_of_row, roster.excluded.reason_of_row + len(rules.reasons), 0
    )

    names = cohort.treatment.names
    flow = [FlowStep.of(cohort.flow[0], arm, names), *rules.flow(arm, names), *cohort.flow[1:]]
    excluded = Attrition([*rules.reasons, *roster.excluded.reasons], codes)
    return Roster(ids, arm, excluded), replace(
        cohort, row=np.flatnonzero(met)[cohort.row], flow=flow
    )
