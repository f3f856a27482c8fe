"""The default over time, on every design of tests/support/over_time.py.

uv run pytest -s benchmarks/monte_carlo/test_over_time.py
"""

import pandas as pd
import pytest

import equipoise
from tests.support.over_time import DESIGNS

SEEDS = 200


@pytest.mark.parametrize("name", DESIGNS)
def test_the_intervals_cover(name):
    design = DESIGNS[name]
    truth = design.truth(1_000_000)
    runs = pd.DataFrame(
        equipoise.analyze(design.table(seed), design.params()).metrics for seed in range(SEEDS)
    )
    released = runs[runs.status == "released"]
    coverage = ((released.ci_low < truth) & (truth < released.ci_high)).mean()
    bias = (released.estimate.mean() - truth) / released.se.mean()
    print(f"\n| {name} | {100 * len(released) / SEEDS:g} | {100 * coverage:.1f} | {bias:.2f} |")
    assert len(released) >= 0.9 * SEEDS
    assert 0.92 <= coverage <= 0.98
    assert abs(bias) < 0.4
