"""Ridge logistic regression, with the penalty, solver and tolerances of scikit-learn's default.

The solver is called directly, because importing scikit-learn takes longer than most fits.
"""

import numpy as np
from scipy.optimize import minimize

from equipoise.core import Cohort, Score, Terms
from equipoise.errors import DesignError
from equipoise.numerics.arrays import Floats
from equipoise.propensity.logit import LogitScore, logistic_loss
from equipoise.spec.model import Spec

_OPTIONS = {"maxiter": 2_000, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}


def fit(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    basis, sign = terms.basis, np.where(cohort.treated, 1.0, -1.0)
    loss = logistic_loss(sign, cohort.sampling_weight / cohort.sampling_weight.sum())
    ridge = np.r_[0, np.full(basis.width - 1, 1 / len(cohort))]

    def objective(coefficients: Floats) -> tuple[float, Floats]:
        total, slope, _ = loss(basis.times(coefficients))
        gradient = basis.transpose_times(slope) + ridge * coefficients
        return total + ridge @ coefficients**2 / 2, gradient

    start = np.zeros(basis.width)
    result = minimize(objective, start, method="L-BFGS-B", jac=True, options=_OPTIONS)
    if not result.success:
        raise DesignError(
            "The ridge score did not converge, so it is not used. Set propensity.model to logistic."
        )
    logit = basis.times_keeping_ties(result.x)
    return LogitScore(logit[None], penalty=float(cohort.sampling_weight.mean()))
