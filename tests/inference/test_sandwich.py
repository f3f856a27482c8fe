"""A stacked sandwich is the infinitesimal jackknife: nudge each unit, and refit all."""

from dataclasses import replace

import numpy as np
import pytest

from equipoise.analysis.chain import Chain
from equipoise.analysis.shared import Shared
from equipoise.core import MAIN
from tests.support.tables import released, simulated

GROUPS = {"who": ["age", "income"], "use": ["visits"], "own": ["devices"]}


def nudged_se(table, spec, step):
    prepared = Chain(spec, {"source": lambda: table}).run("prepare", "prepare")
    cohort = prepared.cohort[MAIN]

    def moved(unit, by):
        sampling = cohort.sampling_weight.copy()
        sampling[unit] *= 1 + by
        chain = Chain(spec, {"outcomes": lambda: prepared.outcomes})
        chain.cohort = Shared.of(MAIN, replace(cohort, sampling_weight=sampling))
        return chain.run("propensity", "estimate").effect.main.only.effect.estimate

    return np.linalg.norm(
        [(moved(unit, step) - moved(unit, -step)) / (2 * step) for unit in range(len(cohort))]
    )


@pytest.mark.parametrize(
    "options",
    [
        {
            "method": "ipw",
            "estimand": "ATE",
            "propensity__model": "submodels",
            "propensity__groups": GROUPS,
        },
        {"method": "ipw", "weight__normalise": False},
        {"method": "ipw", "estimand": "ATC", "estimate__outcome_model": "linear"},
        {"method": "ipw", "propensity__model": "ridge"},
        {"method": "overlap", "estimate__outcome_model": "linear"},
        {"method": "entropy", "estimand": "ATC"},
        {"method": "cbps", "estimand": "ATE"},
    ],
    ids=str,
)
def test_equals_the_infinitesimal_jackknife(options):
    n, ridge = 100, "ridge" in options.values()
    table = simulated(n=n, seed=3).eval("spend = spend + upgraded * visits")
    result = released(table, **{"estimate__outcome_model": "none", **options})
    linear = options.get("estimate__outcome_model") == "linear"
    fitted = 2 + 4 * linear * (1 + (options["method"] == "overlap"))
    # The ridge's solver stops early, so its fit follows only a large nudge.
    expected = nudged_se(table, result.findings.spec, 0.4 if ridge else 1e-3) * np.sqrt(
        n / (n - fitted)
    )
    assert result.metrics["se"] == pytest.approx(expected, rel=0.04 if ridge else 1e-4)
