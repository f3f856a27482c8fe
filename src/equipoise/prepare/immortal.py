"""Finding immortal time: follow-up that a unit had to survive in order to count as treated.

The treated then have next to no events at first, and the ordinary rate later. A treatment that
works from the first day keeps its hazard ratio, and one that wanes adds no events to the controls.
benchmarks/monte_carlo/test_mistakes.py measures how often these are told apart.
"""

import numpy as np
import pandas as pd

from equipoise.core import Cohort, Outcome
from equipoise.errors import quoted
from equipoise.numerics.arrays import Floats
from equipoise.prepare.unnamed import is_named_as_wait
from equipoise.spec.model import Data
from equipoise.tables.values import TypedTable

_REMEDY = (
    "If the treatment could begin after follow-up did, the time before it is credited to the "
    "treatment, and any treatment seems to protect. Start follow-up when the treatment is decided. "
    "Or choose a landmark time: keep those still followed then (cohort.include), and count both "
    "the time and the treatment as of then (cohort.derive)."
)
_FEWEST_EVENTS = 10
# These are early hazard ratios, as shares of the later one. A waning vaccine stays above the first.
_IMPLAUSIBLE, _SUSPECT = 0.02, 0.3


def immortal_time(cohort: Cohort, outcome: Outcome, table: TypedTable, data: Data) -> list[str]:
    if outcome.time is None:
        return []
    for name in table.source.unnamed:
        if is_named_as_wait(name, data):
            waits = pd.to_numeric(table.unnamed(name).astype("str"), errors="coerce")
            if _outlived(waits.to_numpy(np.float64, na_value=np.nan)[cohort.row], cohort, outcome):
                return [
                    f"The follow-up seems to hold immortal time: the treated have a wait in "
                    f"{quoted(name)}, and {quoted(data.time)} includes it. {_REMEDY}"
                ]
    groups, names = cohort.groups, cohort.treatment.plurals
    for arm, reference in cohort.treatment.pairs:
        if _lacks_early_events(
            _FollowUp(outcome, groups[arm]), _FollowUp(outcome, groups[reference])
        ):
            return [
                f"The follow-up seems to hold immortal time: early in {quoted(data.time)} the "
                f"{names[reference]} have many events and the {names[arm]} next to none, though "
                f"they have events later. {_REMEDY}"
            ]
    return []


def _outlived(waits: Floats, cohort: Cohort, outcome: Outcome) -> bool:
    """Say whether one group alone waited, and was followed beyond its waits as chance would not."""
    assert outcome.time is not None
    waited = (waits > 0) & outcome.observed
    shares = [waited[group].mean() for group in cohort.groups]
    if min(shares) > 0.05 or max(shares) < 0.5:
        return False
    waits, times = waits[waited], outcome.time[waited]
    by_chance = np.searchsorted(np.sort(times), waits).sum() / len(times)
    return bool(by_chance >= 5 and np.count_nonzero(times < waits) <= by_chance / 20)


class _FollowUp:
    """One group's times. A competing event counts, since the treated had to escape that too."""

    def __init__(self, outcome: Outcome, group: slice) -> None:
        assert outcome.time is not None
        time = outcome.time[group]
        self.exits = np.sort(time[outcome.observed[group]])
        self.events = np.sort(time[outcome.values[group] != 0])

    def at_risk(self, times: Floats) -> Floats:
        return len(self.exits) - np.searchsorted(self.exits, times).astype(np.float64)

    def expected_events(self, start: float, end: float) -> float:
        """Return the events that this period would have, at the rate that follows it."""
        later_events, later_time = int((self.events >= end).sum()), self._person_time(end, np.inf)
        return later_events * self._person_time(start, end) / later_time if later_time else 0.0

    def _person_time(self, start: float, end: float) -> float:
        return float((self.exits.clip(start, end) - start).sum())


def _lacks_early_events(arm: _FollowUp, reference: _FollowUp) -> bool:
    """Try as the early period the time before the arm's first event, its second, its fourth..."""
    from scipy.special import bdtr, pdtr

    times = np.sort(np.r_[arm.events, reference.events])
    arm_at_risk, reference_at_risk = arm.at_risk(times), reference.at_risk(times)
    share_at_risk = arm_at_risk / (arm_at_risk + reference_at_risk)
    for end in np.unique(arm.events[2 ** np.arange(int(np.log2(1 + len(arm.events)))) - 1]):
        early, reference_early = (int(np.searchsorted(x.events, end)) for x in (arm, reference))
        later, reference_later = len(arm.events) - early, len(reference.events) - reference_early
        if min(reference_early, later, reference_later) < _FEWEST_EVENTS:
            continue
        n_early = early + reference_early
        # Each is the odds that an event is the arm's, if the hazards are equal.
        early_odds, later_odds = (
            part.sum() / max((1 - part).sum(), 1e-9) for part in np.split(share_at_risk, [n_early])
        )
        odds = early_odds * (later / reference_later) / later_odds  # under the later hazard ratio
        relative_ratio = early / reference_early / odds
        if relative_ratio > _SUSPECT or bdtr(early, n_early, odds / (1 + odds)) > 1e-5:
            continue
        # Time is counted from the first event, which allows for a run-in in both groups.
        expected, reference_expected = (x.expected_events(times[0], end) for x in (arm, reference))
        if pdtr(early, expected) > 0.01:  # Only the reference differs, as after surgery.
            continue
        if relative_ratio <= _IMPLAUSIBLE and bdtr(early, n_early, odds / (10 + odds)) < 1e-3:
            return True
        # Under immortal time, the events that the arm lacks turn up in the reference.
        lacking, excess = expected - early, reference_early - reference_expected
        if excess > max(lacking / 2, 3 * np.sqrt(reference_expected)):
            return True
    return False
