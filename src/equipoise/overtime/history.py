"""The columns that describe a row: its covariates, carried forward, and the person's history."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from equipoise.core.person_periods import NEITHER, TREATED, Treatments
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.stored import Column, Columns, as_column
from equipoise.overtime.timeline import Timeline
from equipoise.spec.names import fold
from equipoise.tables.values import TypedTable

PERIOD = "the period"


def latest_recorded(timeline: Timeline, is_recorded: np.ndarray) -> Ints:
    """Find each row's person's latest row with a value. Without one it is the row itself."""
    age = timeline.periods_since(is_recorded)
    return np.arange(len(age)) - np.where(np.isinf(age), 0, age).astype(np.int64)


def carried_forward(table: TypedTable, name: str, timeline: Timeline) -> pd.Series:
    """Return a column as an expression sees it in each period: with its last recorded value."""
    name = next((derived for derived in table.derived if fold(derived) == fold(name)), name)
    values = table.column(name).stored.take(timeline.row)
    return values.take(latest_recorded(timeline, values.notna().to_numpy())).reset_index(drop=True)


@dataclass
class History:
    """Collects the covariates, and the columns that it derives from earlier periods."""

    timeline: Timeline
    on_disk: bool = False  # Then only the column that is being made is in memory.
    levels: dict[str, list[str]] = field(default_factory=dict)
    carried_forward: list[str] = field(default_factory=list)
    _covariates: dict[str, Column] = field(default_factory=dict)
    _earlier: dict[str, Column] = field(default_factory=dict)

    @property
    def covariates(self) -> Columns[Floats]:
        return Columns(self._covariates)

    def add_covariate(self, name: str, values: Floats, levels: list[str] | None) -> None:
        timeline, is_recorded = self.timeline, ~np.isnan(values)
        source = latest_recorded(timeline, is_recorded)
        values = values[source]
        self._covariates[name] = as_column(values, self.on_disk)
        if (is_recorded != ~np.isnan(values)).any():
            self.carried_forward.append(name)
            self._add(f"{name} (periods since measured)", np.arange(len(source)) - source)
        before = timeline.lagged(values, values)
        if not np.array_equal(before, values, equal_nan=True):
            self._add(f"{name} (the period before)", before, levels)
        if levels:
            self.levels[name] = levels

    def add_treatment(self, treatment: Treatments, previous: Treatments) -> None:
        self._add("treated (the period before)", previous == TREATED)
        self._add(
            "treated (periods so far)", self.timeline.sum_before(1.0 * (treatment == TREATED))
        )
        if (treatment == NEITHER).any():
            self._add("neither arm (the period before)", previous == NEITHER)
            untreated = self.timeline.sum_before(1.0 * (treatment == NEITHER))
            self._add("neither arm (periods so far)", untreated)

    def add_outcome(self, name: str, values: Floats) -> None:
        """Add a number's last value and its mean so far. Both are missing in the first period."""
        timeline = self.timeline
        n_earlier = np.arange(len(values)) - timeline.first_row()
        self._add(f"{name} (the period before)", timeline.lagged(values, np.nan))
        mean = timeline.sum_before(values) / n_earlier.clip(1)
        self._add(f"{name} (mean so far)", np.where(n_earlier, mean, np.nan))

    def add_time(self) -> None:
        period = self.timeline.period
        self._add(PERIOD, period)
        entry = period[self.timeline.first_row()]
        if np.ptp(entry):
            self._add("periods since entry", period - entry)

    def columns(self) -> dict[str, Column]:
        return self._covariates | self._earlier

    def _add(self, name: str, values: np.ndarray, levels: list[str] | None = None) -> None:
        values = values.astype(np.float64)
        recorded = values[~np.isnan(values)]
        if len(recorded) and np.ptp(recorded):
            self._earlier[name] = as_column(values, self.on_disk)
            if levels:
                self.levels[name] = levels
