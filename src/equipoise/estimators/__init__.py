"""An estimator turns one outcome under one design into contrasts, with their influences."""

from equipoise.core import Outcome, Sample
from equipoise.estimators.base import Estimator
from equipoise.spec.methods import load
from equipoise.spec.model import Spec


def estimator_for(sample: Sample, outcome: Outcome, spec: Spec) -> Estimator:
    name = sample.cohort.treatment.estimator or outcome.kind.estimator
    return load(name)(sample, outcome, spec)
