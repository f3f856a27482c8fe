"""How often the default's intervals cover where a pattern confounds."""

import numpy as np
import pytest

from tests.support.patterns import PATTERNS, confounded
from tests.support.tables import analyze


@pytest.mark.parametrize("pattern", PATTERNS)
def test_the_default_covers(pattern):
    runs = [analyze(*confounded(pattern, seed)).metrics for seed in range(1000, 1100)]
    released = [metrics for metrics in runs if metrics["status"] == "released"]
    assert len(released) >= 90
    assert np.mean([metrics["ci_low"] < 1 < metrics["ci_high"] for metrics in released]) >= 0.88
