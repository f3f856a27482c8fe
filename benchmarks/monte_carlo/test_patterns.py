"""How often the default covers where a pattern confounds. `pytest -s` prints the docs' table."""

import pandas as pd
import pytest

from equipoise.errors import DesignError
from tests.support.patterns import PATTERNS, confounded
from tests.support.tables import analyze


def metrics(pattern, seed):
    try:
        return analyze(*confounded(pattern, seed)).metrics
    except DesignError:
        return {"status": "refused"}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_default_covers(pattern, request):
    if pattern == "own_threshold":
        request.applymarker(pytest.mark.xfail(reason="docs/simulation.md states this limit"))
    runs = pd.DataFrame(metrics(pattern, seed) for seed in range(1000, 1200))
    released = runs[runs.status == "released"]
    coverage = 100 * ((released.ci_low < 1) & (released.ci_high > 1)).mean()
    se = released.se.median()
    bias, width = (released.estimate.mean() - 1) / se, se / released.estimate.std()
    print(f"| `{pattern}` | {len(released) / 2:.1f} | {coverage:.1f} | {bias:.2f} | {width:.2f} |")
    assert len(released) >= 0.9 * len(runs)
    assert 91 <= coverage <= 98
    assert abs(bias) < 0.5
    assert width <= 1.25
