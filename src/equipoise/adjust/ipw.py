"""Weights that are a function of the score: inverse-probability and overlap weights."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from equipoise.adjust.weighted import base_weights, weighted_design
from equipoise.core import ESTIMANDS, Cohort, Design, Estimand, Fit, Sample, Score, Terms
from equipoise.numerics.arrays import Floats, Mask, expit
from equipoise.spec.model import Spec


@dataclass(frozen=True)
class FromScore(Fit):
    standard_error: ClassVar[str] = "is a sandwich that allows for the fitting of the score"

    def influence(self, gradient: Floats, sample: Sample) -> Floats:
        slope = tilt(sample.score.logit, sample.cohort.treated, sample.design.estimand)[1]
        return sample.score.influence(gradient * slope, sample.cohort, sample.terms)


def ipw(cohort: Cohort, terms: Terms, score: Score, spec: Spec) -> Design:
    base, estimand = base_weights(cohort, score, spec), ESTIMANDS[spec.estimand]
    weight = base * tilt(score.logit, cohort.treated, estimand)[0]
    fit = Fit() if score.known else FromScore()
    design = weighted_design(cohort, base, weight, fit, spec)
    return replace(design, normalised=estimand.tilted or spec.weight.normalise)


def tilt(logit: Floats, treated: Mask, estimand: Estimand) -> tuple[Floats, Floats]:
    """Each unit's weight, and the derivative of its logarithm by the logit."""
    away = np.where(treated, -1.0, 1.0)  # the way the logit moves towards the other arm
    if estimand.tilted:
        return expit(away * logit), away * expit(-away * logit)
    odds = np.exp(np.minimum(away * logit, 700))
    if estimand.arm is None:
        return 1 + odds, away * expit(away * logit)
    weighted = treated if estimand.arm else ~treated
    return np.where(weighted, odds, 1.0), away * weighted
