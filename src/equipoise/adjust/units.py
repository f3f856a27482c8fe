"""A design as tables for the analyst, with the input's ids and in the input's order."""

import numpy as np
import pandas as pd

from equipoise.core import Links, Roster, Sample


def units_table(roster: Roster, sample: Sample) -> pd.DataFrame:
    """Give every input row its treatment, score, weight, matched set and cause of exclusion."""
    cohort, design, treatment = sample.cohort, sample.design, sample.cohort.treatment

    def by_input_row(values: np.ndarray, for_other_rows: np.ndarray | float) -> np.ndarray:
        column = np.full(len(roster.group), for_other_rows, dtype=values.dtype)
        column[cohort.row] = values
        return column

    if treatment.treated_group is None:
        group = {"arm": pd.array([*treatment.labels, None], dtype="str").take(roster.group)}
        score = sample.score.probabilities[treatment.group_of_unit, np.arange(len(cohort))]
    else:
        treated, unknown = roster.group == treatment.treated_group, roster.group < 0
        group = {"treated": pd.arrays.BooleanArray(treated, unknown) if unknown.any() else treated}
        score = sample.score.probabilities[treatment.treated_group]
    sets = np.full(len(roster.group), -1)
    if design.matching:
        sets[cohort.row] = design.matching.sets
    reasons = [*design.excluded.reasons, *roster.excluded.reasons]
    labels = pd.array([None, *(reason.label for reason in reasons)], dtype="str")
    before_design = roster.excluded.reason_of_row + len(design.excluded.reasons)
    return pd.DataFrame(
        {
            "id": roster.id,
            **group,
            "score": by_input_row(score, np.nan),
            "weight": by_input_row(design.weight, 0),
            "set": pd.arrays.IntegerArray(sets, sets < 0),
            "excluded": labels.take(by_input_row(design.excluded.reason_of_row, before_design)),
        },
        copy=False,
    )


def links_table(roster: Roster, sample: Sample) -> pd.DataFrame:
    """List the matched pairs by their ids, with the distance inside each."""
    cohort, design = sample.cohort, sample.design
    links, ids = design.matching.links if design.matching else Links(), roster.id.array
    ends = {"treated_id": links.treated, "control_id": links.control}
    id_columns = {name: ids.take(cohort.row[units]) for name, units in ends.items()}
    return pd.DataFrame({**id_columns, "distance": links.distance})
