"""How often each mistake is named, and how seldom a sound study that resembles it is refused."""

import pytest

from tests.support.mistakes import MISTAKEN, SOUND, found

SEEDS = range(100)


@pytest.mark.parametrize("name", MISTAKEN)
def test_a_mistake_is_named(name):
    # When the hazard falls steeply, a short wait looks like the risk of surgery in the controls.
    fewest = 70 if name == "wait_falling" else 85
    assert sum(bool(found(*MISTAKEN[name](seed))) for seed in SEEDS) >= fewest


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_study_is_left_alone(name):
    assert sum(bool(found(*SOUND[name](seed))) for seed in SEEDS) <= 5
