"""Weights that are a function of the score: inverse-probability and overlap weights."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from equipoise.adjust.weighted import base_weights, weighted_design
from equipoise.core import Cohort, Design, Estimand, Fit, Sample, Score, Terms
from equipoise.numerics.arrays import Floats, softmax
from equipoise.spec.model import Spec

_FARTHEST = 700  # a logit whose exponential is still a float; it stands for an infinite one


@dataclass(frozen=True)
class FromScore(Fit):
    standard_error: ClassVar[str] = "is a sandwich that allows for the fitting of the score"

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        slope = log_slopes(
            sample.score.logits, sample.cohort.treatment.group_of_unit, sample.design.estimand
        )
        return sample.score.influence(gradient * slope, sample.cohort, sample.terms)


def ipw(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    base, estimand = base_weights(cohort, score, spec), Estimand.of(spec.estimand, cohort)
    weight = base * tilt(score.logits, cohort.treatment.group_of_unit, estimand)
    fit = Fit() if score.known else FromScore()
    design = weighted_design(cohort, base, weight, fit, spec)
    return replace(design, normalised=estimand.tilted or spec.weight.normalise)


def tilt(logits: Floats, arm: np.ndarray, estimand: Estimand) -> Floats:
    """Each unit's weight h / e, where e is its own arm's score and h defines the target.

    h is 1 for the ATE, the target arm's score for the ATT, and 1 / sum(1 / e) for the ATO.
    """
    relative = _against_own(logits, arm)
    if estimand.tilted:
        return 1 / np.exp(-relative).sum(axis=0) * (relative.min(axis=0) > -_FARTHEST)
    if estimand.arm is None:
        return np.exp(relative).sum(axis=0)
    return np.exp(relative[estimand.arm]) * (relative[estimand.arm] > -_FARTHEST)


def log_slopes(logits: Floats, arm: np.ndarray, estimand: Estimand) -> Floats:
    """The derivative of each log weight by each of the unit's logits."""
    arms = np.arange(len(logits))[:, None]
    if estimand.arm is not None:
        return 1.0 * (arms == estimand.arm) - (arms == arm)
    return softmax(-logits if estimand.tilted else logits)[:-1] - (arms == arm)


def _against_own(logits: Floats, arm: np.ndarray) -> Floats:
    every = np.vstack([logits.clip(-_FARTHEST, _FARTHEST), np.zeros(len(arm))])
    return (every - every[arm, np.arange(len(arm))]).clip(-_FARTHEST, _FARTHEST)
