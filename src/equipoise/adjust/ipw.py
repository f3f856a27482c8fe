"""Weights that are a function of the score: inverse-probability and overlap weights."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from equipoise.adjust.weighted import base_weights, weighted_design
from equipoise.core import Cohort, Design, Estimand, Fit, Sample, Score, Terms
from equipoise.numerics.arrays import Floats, softmax
from equipoise.spec.model import Spec

_MAX_LOGIT = 700  # Its exponential is still a float. It stands for an infinite logit.


@dataclass(frozen=True)
class ScoreFit(Fit):
    standard_error: ClassVar[str] = "is a sandwich that allows for the fitting of the score"

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        arm = sample.cohort.treatment.group_of_unit
        slopes = log_weight_slopes(sample.score.logits, arm, sample.design.estimand)
        return sample.score.influence(gradient * slopes, sample.cohort, sample.terms)


def ipw(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    base, estimand = base_weights(cohort, score, spec), Estimand.of(spec.estimand, cohort)
    weight = base * score_weights(score.logits, cohort.treatment.group_of_unit, estimand)
    design = weighted_design(cohort, base, weight, Fit() if score.known else ScoreFit(), spec)
    return replace(design, normalised=estimand.tilted or spec.weight.normalise)


def score_weights(logits: Floats, arm: np.ndarray, estimand: Estimand) -> Floats:
    """Return each unit's weight h / e, where e is its own arm's score and h defines the target.

    h is 1 for the ATE, the target arm's score for the ATT, and 1 / sum(1 / e) for the ATO.
    """
    against_last = np.vstack([logits.clip(-_MAX_LOGIT, _MAX_LOGIT), np.zeros(len(arm))])
    # Each arm's log odds are taken against the arm that the unit is in.
    log_odds = (against_last - against_last[arm, np.arange(len(arm))]).clip(-_MAX_LOGIT, _MAX_LOGIT)
    if estimand.tilted:
        return 1 / np.exp(-log_odds).sum(axis=0) * (log_odds.min(axis=0) > -_MAX_LOGIT)
    if estimand.arm is None:
        return np.exp(log_odds).sum(axis=0)
    return np.exp(log_odds[estimand.arm]) * (log_odds[estimand.arm] > -_MAX_LOGIT)


def log_weight_slopes(logits: Floats, arm: np.ndarray, estimand: Estimand) -> Floats:
    """Return the derivative of each unit's log weight by each of its logits."""
    arm_of_logit = np.arange(len(logits))[:, None]
    if estimand.arm is not None:
        return (arm_of_logit == estimand.arm).astype(np.float64) - (arm_of_logit == arm)
    return softmax(-logits if estimand.tilted else logits)[:-1] - (arm_of_logit == arm)
