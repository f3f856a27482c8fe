"""The codes taken together: the mixed model against dense algebra, and the whole analysis."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from equipoise import DesignError
from equipoise.learners.random_effects import PartialledColumns, VarianceComponent
from tests.inference.code_designs import DATA, even, unrelated
from tests.support.tables import analyze, released

PARAMS = {"method": "flexible", "data": DATA}
NONE_FIXED = np.empty(0, dtype=np.int64)


def mixed_model(seed, spread, n=400, codes=120):
    rng = np.random.default_rng(seed)
    held = 1.0 * (rng.random((codes, n)) < np.linspace(0.3, 0.03, codes)[:, None])
    covariates = np.vstack([np.ones(n), held[:20].sum(axis=0) + rng.normal(size=n)])
    response = covariates[1] + spread * rng.normal(size=codes) @ held + rng.normal(size=n)
    return held, covariates, response


def test_the_variances_maximise_the_restricted_likelihood():
    held, covariates, response = mixed_model(0, 0.2)
    response += 3 * held[50]
    block = PartialledColumns.of(csr_array(held), covariates)
    component = VarianceComponent.of(block, response, NONE_FIXED)
    assert component.is_fixed[50]
    fixed = np.vstack([covariates, held[component.is_fixed]])
    contrasts = np.linalg.svd(fixed)[2][len(fixed) :]
    eigenvalues, eigenvectors = np.linalg.eigh(contrasts @ held.T @ held @ contrasts.T)
    squares, ratios = (response @ contrasts.T @ eigenvectors) ** 2, np.geomspace(1e-3, 1, 400)
    scales = 1 + ratios[:, None] * eigenvalues
    noises = np.mean(squares / scales, axis=1)
    best = np.argmin(np.log(noises) + np.log(scales).mean(axis=1))
    expected = noises[best], noises[best] * ratios[best]
    assert component.variances() == pytest.approx(expected, rel=0.05)


def test_the_ridge_leaves_one_direction_unpenalised():
    held, covariates, response = mixed_model(1, 0.2)
    free = np.random.default_rng(0).normal(size=len(held))
    free /= np.linalg.norm(free)
    block = PartialledColumns.of(csr_array(held), covariates)
    coefficients = block.solve(held @ block.residual(response), np.full(len(held), 9.0), free)
    design = np.vstack([covariates, free @ held, held])
    ridge = np.diag(np.r_[0, 0, 0, np.full(len(held), 9.0)])
    dense = np.linalg.solve(design @ design.T + ridge, design @ response)
    assert coefficients == pytest.approx(dense[2] * free + dense[3:], abs=1e-3)


def test_the_p_value_is_uniform_where_the_codes_say_nothing():
    def p_value(seed):
        held, covariates, response = mixed_model(seed, 0)
        block = PartialledColumns.of(csr_array(held), covariates)
        return VarianceComponent.of(block, response, NONE_FIXED).p_value()

    quantiles = np.quantile([p_value(seed) for seed in range(200)], [0.1, 0.5, 0.9])
    assert quantiles == pytest.approx([0.1, 0.5, 0.9], abs=0.08)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "nearest", "estimate__outcome_model": "linear"},
        {"data__outcome": "ill"},
        {"data__outcome": "died", "data__time": "years", "estimate__horizon": 1},
    ],
)
def test_codes_that_confound_only_together_are_adjusted_for(options, tmp_path):
    result = released(even(0, n=2000, codes=600), PARAMS, **options)
    found = result.metrics
    assert abs(found["estimate"]) < 2.5 * found["se"] < found["naive"]
    report = result.save_report(tmp_path / "a.html").read_text("utf-8")
    assert "The codes taken together predict the treatment" in report
    assert "residual balancing of the codes taken together" in report


def test_codes_that_say_nothing_are_left_to_the_lasso(tmp_path):
    report = released(unrelated(0), PARAMS).save_report(tmp_path / "a.html").read_text("utf-8")
    assert "taken together" not in report


def test_confounding_by_far_more_codes_than_units_is_withheld():
    def refusal(seed):
        try:
            return repr(analyze(even(seed, n=500, codes=4000), PARAMS))
        except DesignError as error:
            return str(error)

    refusals = [refusal(seed) for seed in range(8)]
    assert any("codes taken together, and it cannot be removed" in text for text in refusals)


@pytest.mark.parametrize(
    "options", [{}, {"data__outcome": "died", "data__time": "years", "estimate__horizon": 1}]
)
def test_an_override_lifts_the_refusal_that_only_the_outcome_shows(options):
    table = even(1, n=600, codes=3000)
    with pytest.raises(DesignError, match=r"cannot be removed.*balance\.override"):
        analyze(table, PARAMS, **options)
    result = released(table, PARAMS, **options)
    assert result.metrics["status"] == "released"
    assert sum("cannot be removed" in warning for warning in result.warnings) == 1


@pytest.mark.parametrize(
    "options", [{}, {"data__outcome": "died", "data__time": "years", "estimate__horizon": 1}]
)
def test_codes_that_are_not_ruled_out_widen_the_interval(options, tmp_path):
    result = analyze(even(3, n=600, codes=3000), PARAMS, **options)
    found = result.metrics
    assert found["ci_low"] < 0 < found["ci_high"]
    report = result.save_report(tmp_path / "a.html").read_text("utf-8")
    assert "neither found nor ruled out" in report
