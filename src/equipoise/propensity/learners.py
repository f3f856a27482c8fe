"""Scores from machine learning, cross-fitted: each unit is scored by a model that never saw it."""

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from equipoise.core import Cohort, Score, Terms
from equipoise.errors import DesignError, InputError
from equipoise.numerics.arrays import Floats
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.numerics.threads import parallel_map
from equipoise.propensity.logit import CalibratedScore, fit_logit
from equipoise.spec.model import Spec

_MAX_ROWS_PER_TREE = 12_000  # More rows make a tree slower, and the score no better.


def boosting(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    learner = HistGradientBoostingClassifier(
        learning_rate=0.08,
        max_iter=300,
        max_leaf_nodes=8,
        l2_regularization=5.0,
        early_stopping=min(cohort.treatment.sizes) >= 20,
        validation_fraction=0.15,
    )
    return _calibrated(cohort, terms, _cross_fitted_logit(learner, cohort, terms, spec.seed))


def forest(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    learner = RandomForestClassifier(
        min_samples_leaf=10,
        max_features=0.33,
        max_samples=_MAX_ROWS_PER_TREE if len(cohort) > 2 * _MAX_ROWS_PER_TREE else None,
    )
    return _calibrated(cohort, terms, _cross_fitted_logit(learner, cohort, terms, spec.seed))


def custom_classifier(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    """Cross-fit the classifier that the analyst passed, and do not calibrate it."""
    return Score(_cross_fitted_logit(spec.propensity.model, cohort, terms, spec.seed)[None])


def _cross_fitted_logit(learner: BaseEstimator, cohort: Cohort, terms: Terms, seed: int) -> Floats:
    first_feature = 1 if terms.rank > 1 else 0  # The intercept is a feature only if it is alone.
    features = terms.basis.block()[first_feature:].T
    treated, folds = cohort.treated, assign_folds(len(cohort), cohort.cluster)
    learner = clone(learner)
    for name, value in learner.get_params().items():
        if name.endswith("random_state") and value is None:
            learner.set_params(**{name: seed})
        if name.endswith("n_jobs") and value is not None:  # Threads add in the order they finish.
            learner.set_params(**{name: 1})
    weighted = np.ptp(cohort.sampling_weight) > 0
    if weighted and not has_fit_parameter(learner, "sample_weight"):
        raise InputError(
            "With data.weights, propensity.model must be a classifier whose fit takes "
            "sample_weight."
        )
    if min(len(np.unique(folds[arm])) for arm in cohort.arms) < FOLDS:
        raise DesignError(
            f"An arm is too small to cross-fit a score in {FOLDS} folds. Set propensity.model to "
            "logistic."
        )
    probability, pools = np.empty(len(cohort)), ThreadpoolController()

    def predict_fold(fold: int) -> None:
        train, options = folds != fold, {}
        if weighted:
            options["sample_weight"] = cohort.sampling_weight[train] / cohort.sampling_weight.mean()
        with pools.select(user_api="openmp").limit(limits=1):
            model = clone(learner).fit(features[train], treated[train].astype(int), **options)
            probability[~train] = model.predict_proba(features[~train])[:, 1]

    with pools.limit(limits=1):  # Each fold gets one thread, so that its sums never vary.
        parallel_map(predict_fold, range(FOLDS), 10 * len(cohort))
    # A probability of 0 or 1 comes from a leaf that happens to hold one arm, and is no certainty.
    prevalence = treated.mean()
    probability = probability.clip(prevalence / 100, 1 - (1 - prevalence) / 100)
    return np.log(probability / (1 - probability))


def _calibrated(cohort: Cohort, terms: Terms, learner_logit: Floats) -> Score:
    """Refit with the terms, since trees shrink probabilities and leave the means unbalanced."""
    basis = terms.basis.with_columns(learner_logit).full_rank()
    logit = fit_logit(basis, cohort.treated, cohort.sampling_weight)
    return CalibratedScore(logit[None], learner_logit)
