"""Where follow-up falls short of the horizon, an effect is covered or refused by name."""

import numpy as np
import pytest

from equipoise import DesignError, analyze
from tests.inference.short_follow_up import registry, staggered

DOUBTFUL = {
    "four fifths short": lambda seed: staggered(seed, adoption=0.6),
    "a half short": lambda seed: staggered(seed, adoption=0.6, close=8.3),
    "a fifth short": lambda seed: staggered(seed, adoption=0.6, close=9.4),
    "entry unrecorded": lambda seed: staggered(seed, adoption=0.6, entry_is_covariate=False),
    "a young registry that treats more": lambda seed: registry(seed, preference=0.8),
}
SOUND = {
    "staggered": lambda seed: staggered(seed, trend=0),
    "staggered, with a trend": staggered,
    "staggered, entry unrecorded": lambda seed: staggered(seed, entry_is_covariate=False),
    "a young registry": registry,
}


def ending(table, params, truth):
    try:
        metrics = analyze(table, params).metrics
    except DesignError as error:
        return "refused" if "cannot be followed" in str(error) else "failed"
    if metrics["status"] != "released":
        return "withheld"
    return "covered" if metrics["ci_low"] <= truth <= metrics["ci_high"] else "missed"


@pytest.mark.parametrize("design", DOUBTFUL)
def test_a_doubtful_study_is_covered_or_refused(design):
    endings = [ending(*DOUBTFUL[design](seed)) for seed in range(100)]
    assert np.isin(endings, ["covered", "refused"]).mean() >= 0.92


@pytest.mark.parametrize("design", SOUND)
def test_a_sound_study_is_released_and_covered(design):
    endings = [ending(*SOUND[design](seed)) for seed in range(100)]
    assert endings.count("refused") <= 2
    assert endings.count("covered") >= 90
