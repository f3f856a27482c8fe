"""r_figures.json holds R's answers on public data, each with what computed it."""

import json
from pathlib import Path

import pytest

import equipoise
from equipoise.pipeline.create import EXAMPLE
from equipoise.spec.model import flatten
from tests.support.invariants import check_design
from tests.support.tables import public, released, simulated

CASES = json.loads(Path(__file__).with_name("r_figures.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_agrees_with_r(case):
    table, params = public(case["data"])
    result = released(table, params, **flatten(case["params"]))
    check_design(result, table)
    for key, expected in case["expect"].items():
        tolerance = case["se_rtol"] if key.endswith("se") else 1e-4
        assert result.metrics[key] == pytest.approx(expected, rel=tolerance, abs=1e-5), key


def test_textbook_figures_of_the_loyalty_study():
    result = equipoise.analyze(simulated(), EXAMPLE)
    metrics = result.metrics
    assert (metrics["n_treated_kept"], metrics["n_treated"], round(metrics["caliper"], 3)) == (
        198,
        230,
        0.2,
    )
    assert (round(metrics["att"], 2), round(metrics["naive"], 2), metrics["truth"]) == (
        11.27,
        23.91,
        12,
    )
    assert list(result.balance.smd_before.round(3)) == [0.321, 0.357, 0.612, 0.374]
    assert list(result.balance.smd_after.round(3)) == [-0.057, 0.015, -0.005, 0.058]
