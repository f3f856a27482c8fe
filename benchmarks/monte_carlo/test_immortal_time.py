"""How often immortal time is refused, and how seldom a sound study that resembles it."""

import pytest

from tests.support.immortal_time import IMMORTAL, SOUND, is_refused

SEEDS = range(1_000, 1_400)


@pytest.mark.parametrize("design", IMMORTAL)
def test_a_wait_is_refused(design):
    assert sum(is_refused(*IMMORTAL[design](seed)) for seed in SEEDS) >= 0.9 * len(SEEDS)


@pytest.mark.parametrize("design", SOUND)
def test_a_sound_study_is_left_alone(design):
    # A falling hazard gives the controls an early excess, as a wait does. The rate there is 8.5%.
    most = 0.1 if design == "waning, falling" else 0.05
    assert sum(is_refused(*SOUND[design](seed)) for seed in SEEDS) <= most * len(SEEDS)
