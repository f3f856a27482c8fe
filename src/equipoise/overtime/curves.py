"""The mean outcome under a strategy at each horizon, and the estimate from weights alone."""

from typing import NamedTuple

import numpy as np

from equipoise.core.person_periods import PersonPeriods, TrialPeriod, WeightedRows
from equipoise.numerics.arrays import Floats, sum_by
from equipoise.outcomes.time_to_event import EVENT


class Curve(NamedTuple):
    """The risk by the end of each period of a trial, or the mean of a number in that period."""

    means: Floats
    influences: Floats  # It has a row for each period, and a column for each cluster.


def by_cluster(periods: PersonPeriods, rows: WeightedRows, values: Floats) -> Floats:
    """Sum these rows' weighted values within each cluster, and so over each person's trials."""
    return sum_by(periods.cluster[rows.rows], rows.weight * values, periods.n_clusters)


def weighted_curve(
    periods: PersonPeriods,
    followed: list[TrialPeriod],
    outcome: Floats,
    is_event: bool,
    by_trial: bool = False,
) -> Curve:
    """Return Kaplan and Meier's risks, or Aalen and Johansen's, or else the weighted means.

    The influences treat the weights as known. They are by cluster, or else by trial, in the order
    of the first period's adherent rows.
    """
    first_rows = followed[0].adherent.rows
    size = len(first_rows) if by_trial else periods.n_clusters

    def mean_of(values: Floats, elapsed: int) -> tuple[float, Floats]:
        adherent = followed[elapsed].adherent
        total = adherent.weight.sum()
        if not total:
            return 0.0, np.zeros(size)
        mean = adherent.weight @ values / total
        if by_trial:
            trial = np.searchsorted(first_rows, adherent.rows - elapsed)
            return float(mean), sum_by(trial, adherent.weight * (values - mean), size) / total
        return float(mean), by_cluster(periods, adherent, values - mean) / total

    means, influences = [], []
    risk, risk_influence = 0.0, np.zeros(size)
    survival, survival_influence = 1.0, np.zeros(size)
    for elapsed, adherent in enumerate(period.adherent for period in followed):
        if not is_event:
            mean, influence = mean_of(outcome[adherent.rows], elapsed)
            means.append(mean)
            influences.append(influence)
            continue
        hazard, hazard_influence = mean_of(1.0 * (outcome[adherent.rows] == EVENT), elapsed)
        risk += survival * hazard
        risk_influence = risk_influence + survival * hazard_influence + hazard * survival_influence
        means.append(risk)
        influences.append(risk_influence)
        ending, ending_influence = mean_of(periods.ends[adherent.rows].astype(float), elapsed)
        survival_influence = survival_influence * (1 - ending) - survival * ending_influence
        survival *= 1 - ending
    return Curve(np.array(means), np.array(influences))
