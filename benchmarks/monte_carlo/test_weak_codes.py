"""How often intervals cover where many codes each confound a little."""

import numpy as np
import pytest

from benchmarks.codes import claims
from tests.inference.code_designs import CODE_DESIGNS, DATA, even
from tests.support.tables import analyze


def assert_covers(tables, truth=0, **options):
    runs = [analyze(table, {"method": "flexible", "data": DATA}, **options) for table in tables]
    released = [run.metrics for run in runs if run.metrics["status"] == "released"]
    errors = np.array([(found["estimate"] - truth) / found["se"] for found in released])
    assert len(released) >= 0.75 * len(runs)
    assert np.mean([found["ci_low"] < truth < found["ci_high"] for found in released]) >= 0.9
    assert abs(errors.mean()) < 0.5
    assert errors.std() > 0.75


@pytest.mark.parametrize("design", CODE_DESIGNS)
def test_the_default_covers(design):
    assert_covers(map(design, range(1000, 1100)))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "nearest", "estimate__outcome_model": "flexible"},
        {"method": "ipw", "estimate__outcome_model": "linear"},
        {"estimand": "ATE"},
        {"data__outcome": "ill"},
        {"data__outcome": "died", "data__time": "years", "estimate__horizon": 1},
    ],
)
def test_other_methods_and_outcomes_cover(options):
    assert_covers(map(even, range(1000, 1100)), **options)


def test_sixty_strong_codes_among_thousands_are_covered():
    assert_covers((claims(3000, seed=seed)[0] for seed in range(100)), truth=1)
