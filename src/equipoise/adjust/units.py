"""A design as the analyst sees it: under the input's ids, and in its order."""

import numpy as np
import pandas as pd

from equipoise.core import Links, Roster, Sample


def units_table(roster: Roster, sample: Sample) -> pd.DataFrame:
    cohort, score, design = sample.cohort, sample.score, sample.design

    def spread(values: np.ndarray, others: np.ndarray) -> np.ndarray:
        others[cohort.row] = values
        return others

    size, before = len(roster.arm), roster.excluded
    sets = np.full(size, -1)
    if design.matching:
        spread(design.matching.sets, sets)
    treated, unknown = roster.arm == 0, roster.arm < 0
    arm = {"treated": pd.arrays.BooleanArray(treated, unknown) if unknown.any() else treated}
    scored: np.ndarray | int = 0  # the arm whose probability is shown
    if cohort.treatment.kind != "two":
        arm = {"arm": pd.array([*cohort.treatment.labels, None], dtype="str").take(roster.arm)}
        scored = cohort.treatment.codes
    probability = score.probabilities[scored, np.arange(len(cohort))]
    reasons = pd.array([None, *design.excluded.reasons, *before.reasons], dtype="str")
    codes = before.codes + len(design.excluded.reasons)
    return pd.DataFrame(
        {
            "id": roster.id,
            **arm,
            "score": spread(probability, np.full(size, np.nan)),
            "weight": spread(design.weight, np.zeros(size)),
            "set": pd.arrays.IntegerArray(sets, sets < 0),
            "excluded": reasons.take(spread(design.excluded.codes, codes)),
        },
        copy=False,
    )


def links_table(roster: Roster, sample: Sample) -> pd.DataFrame:
    cohort, design = sample.cohort, sample.design
    links, ids = design.matching.links if design.matching else Links(), roster.id.array
    ends = {"treated_id": links.treated, "control_id": links.control}
    named = {name: ids.take(cohort.row[units]) for name, units in ends.items()}
    return pd.DataFrame({**named, "distance": links.distance})
