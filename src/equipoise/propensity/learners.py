"""Scores from machine learning. Each unit is scored by a model that never saw it."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.utils.validation import has_fit_parameter

from equipoise.core import Cohort, Score, Terms
from equipoise.errors import DesignError, InputError
from equipoise.numerics.arrays import Floats
from equipoise.numerics.folds import FOLDS, assign_folds, each_fold
from equipoise.propensity.logit import CalibratedScore, fit_logit
from equipoise.spec.model import Spec

_MOST_PER_TREE = 12_000  # rows; more make a tree slower, and the score no better


def boosting(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    learner = HistGradientBoostingClassifier(
        learning_rate=0.08,
        max_iter=300,
        max_leaf_nodes=8,
        l2_regularization=5.0,
        early_stopping=min(cohort.treatment.sizes) >= 20,
        validation_fraction=0.15,
    )
    return _calibrated(cohort, terms, _cross_fitted(learner, cohort, terms, spec.seed))


def forest(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    learner = RandomForestClassifier(
        min_samples_leaf=10,
        max_features=0.33,
        max_samples=_MOST_PER_TREE if len(cohort) > 2 * _MOST_PER_TREE else None,
    )
    return _calibrated(cohort, terms, _cross_fitted(learner, cohort, terms, spec.seed))


def own(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    """The analyst's own classifier, whose probabilities are taken as they come."""
    return Score(_cross_fitted(spec.propensity.model, cohort, terms, spec.seed)[None])


def _cross_fitted(learner: Any, cohort: Cohort, terms: Terms, seed: int) -> Floats:
    features = terms.basis.block()[int(terms.rank > 1) :].T
    treated, folds = cohort.treated, assign_folds(len(cohort), cohort.cluster)
    learner = clone(learner)
    params = learner.get_params()
    unseeded = [key for key in params if key.endswith("random_state") and params[key] is None]
    learner.set_params(**dict.fromkeys(unseeded, seed))
    weighted = np.ptp(cohort.sampling) > 0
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
    probability = np.empty(len(cohort))

    def fit(fold: int) -> None:
        train = folds != fold
        options = (
            {"sample_weight": cohort.sampling[train] / cohort.sampling.mean()} if weighted else {}
        )
        model = clone(learner).fit(features[train], treated[train].astype(int), **options)
        probability[~train] = model.predict_proba(features[~train])[:, 1]

    each_fold(fit, len(cohort))
    # A learner's 0 or 1 is an empty leaf, not a certainty.
    share = treated.mean()
    probability = probability.clip(share / 100, 1 - (1 - share) / 100)
    return np.log(probability / (1 - probability))


def _calibrated(cohort: Cohort, terms: Terms, learned: Floats) -> Score:
    """Trees shrink probabilities and leave means unbalanced; a logit on top mends both."""
    basis = terms.basis.beside(learned).full_rank()
    return CalibratedScore(fit_logit(basis, cohort.treated, cohort.sampling)[None], learned)
