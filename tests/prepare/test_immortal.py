"""Immortal time is refused, whether the wait was survived or added, and its look-alikes are not."""

import numpy as np
import pytest

from equipoise.errors import DesignError
from tests.releases import mixes
from tests.support.immortal_time import IMMORTAL, SOUND, is_refused, patients
from tests.support.tables import analyze


@pytest.mark.parametrize("design", IMMORTAL)
def test_a_wait_is_refused(design):
    assert sum(is_refused(*IMMORTAL[design](seed)) for seed in range(20)) >= 17


@pytest.mark.parametrize("design", SOUND)
def test_a_sound_study_is_left_alone(design):
    assert sum(is_refused(*SOUND[design](seed)) for seed in range(20)) <= 3


def test_days_added_to_the_treated_are_refused_by_name():
    table = mixes.table().query("age > 30 and region != 'west'")
    data = {"treatment": "treated", "outcome": "died", "time": "days", "covariates": ["age"]}
    params = {"data": data, "estimate": {"horizon": 300}}
    assert analyze(table, params).metrics["status"] == "released"
    with pytest.raises(DesignError, match="immortal time"):
        analyze(table.assign(days=table.days + 150 * table.treated), params)


@pytest.mark.filterwarnings("error")
def test_no_events_no_censoring_or_one_time_for_all_stop_nothing():
    treated, has_event, time = patients(0)
    assert not is_refused(treated, has_event & ~treated, time)
    assert not is_refused(treated, np.ones_like(has_event), time)
    assert not is_refused(treated, has_event, np.ones_like(time))
    assert is_refused(treated, np.ones_like(has_event), time + 200 * treated)
