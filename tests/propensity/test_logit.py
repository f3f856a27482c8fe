import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit

from equipoise import DesignError
from equipoise.numerics.matrix import Matrix
from equipoise.propensity import logit as model
from tests.support.tables import analyze, simulated


def fit_logit(basis, treated, weights):
    return model.fit_logit(Matrix(basis), treated, weights)


def problem(seed, n=300):
    rng = np.random.default_rng(seed)
    basis = np.vstack([np.ones(n), rng.normal(size=(3, n))])
    return basis, rng.random(n) < expit([-1, 1, -0.5, 0] @ basis), rng.uniform(0.5, 2, n)


def statsmodels_logit(basis, treated, weights):
    return (
        sm.GLM(treated, basis.T, sm.families.Binomial(), var_weights=weights).fit(tol=1e-13).params
        @ basis
    )


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_equals_statsmodels(seed):
    assert_allclose(fit_logit(*problem(seed)), statsmodels_logit(*problem(seed)), atol=1e-8)


def test_a_long_table_starts_from_a_sample_and_ends_at_the_same_fit():
    long = problem(0, 170_000)
    assert_allclose(fit_logit(*long), statsmodels_logit(*long), atol=1e-8)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 8))
def test_separated_units_go_to_the_limit_and_the_rest_converge(seed, count):
    basis, treated, weights = problem(seed)
    rare = np.zeros((2, len(treated)))
    rare[0, np.flatnonzero(treated)[:count]] = rare[1, np.flatnonzero(~treated)[:count]] = 1
    logit, rest = fit_logit(np.vstack([basis, rare]), treated, weights), ~rare.any(axis=0)
    assert list(logit[~rest]) == list(np.where(treated[~rest], np.inf, -np.inf))
    assert_allclose(
        logit[rest], statsmodels_logit(basis[:, rest], treated[rest], weights[rest]), atol=1e-8
    )


def test_complete_separation_is_refused():
    basis, _, weights = problem(1)
    with pytest.raises(DesignError, match="predict the treatment perfectly"):
        fit_logit(basis, basis[1] + basis[2] > 0, weights)


@pytest.mark.parametrize("model", ["logistic", "ridge"])
def test_redundant_columns_and_wild_scales_change_nothing(model):
    table = simulated()
    odd = table.assign(
        age=table.age * 1e9, income=table.income * 1e-9, one=1, both=table.visits + table.devices
    )
    covariates = ["age", "one", "income", "visits", "devices", "both"]
    options = {"propensity__model": model, "estimate__outcome_model": "linear"}
    result = analyze(odd, data__covariates=covariates, balance__max_smd=1, **options)
    clean = analyze(table, balance__max_smd=1, **options)
    assert_allclose(result.units.score, clean.units.score, atol=1e-9)
    assert (result.metrics["att"], result.metrics["se"]) == pytest.approx(
        (clean.metrics["att"], clean.metrics["se"])
    )


@pytest.mark.parametrize("seed", range(3))
def test_ridge_equals_scikit_learns_default(seed):
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import scale

    table = simulated(seed=seed).assign(w=lambda rows: 1 + rows.index % 3)
    found = analyze(table, propensity__model="ridge", data__weights="w").units.score
    terms = scale(table[["age", "income", "visits", "devices"]])
    fit = LogisticRegression().fit(terms, table.upgraded, table.w / table.w.mean())
    assert_allclose(found, fit.predict_proba(terms)[:, 1], atol=1e-10)
