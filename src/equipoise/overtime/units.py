"""The rows of people and periods, as the analyst gets them back."""

import numpy as np
import pandas as pd

from equipoise.core.person_periods import GROUPS, NEITHER, TREATED, People
from equipoise.overtime.trials import Trials


def units_table(people: People, trials: Trials) -> pd.DataFrame:
    """List each row with its weight under each strategy, summed over the trials that it is in."""
    periods = trials.periods
    columns = {
        "id": people.id.take(periods.row).reset_index(drop=True),
        "period": periods.period,
        "treated": pd.Series(periods.treatment == TREATED, dtype="boolean").mask(
            periods.treatment == NEITHER
        ),
        "starts_trial": trials.design.starts,
    }
    for group, strategy in GROUPS.items():
        columns[f"weight_{group}"] = weight = np.zeros(len(periods))
        for period in trials.design.periods[strategy]:
            weight[period.adherent.rows] += period.adherent.weight
    in_input_order = np.argsort(periods.row, kind="stable")
    return pd.DataFrame(columns).take(in_input_order).reset_index(drop=True)


def links_table(people: People, trials: Trials) -> pd.DataFrame:
    """List the matched pairs by their period and ids. Weighting leaves the table empty."""
    periods, pairs = trials.periods, trials.design.pairs
    if not pairs:
        return pd.DataFrame({"period": [], "treated_id": [], "control_id": [], "distance": []})
    period, ends = (
        periods.period[pairs.starter],
        periods.row[np.array([pairs.starter, pairs.partner])],
    )
    treated_id, control_id = map(people.id.array.take, ends)
    columns = {"period": period, "treated_id": treated_id, "control_id": control_id}
    order = np.lexsort((pairs.distance, ends[0], period))
    return pd.DataFrame(columns | {"distance": pairs.distance}).take(order).reset_index(drop=True)
