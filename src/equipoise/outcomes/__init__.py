"""The kinds of outcome. Each is one module, with its checks, estimator, scales and words."""

from equipoise.core import Outcome, Sample
from equipoise.numerics.arrays import Floats
from equipoise.outcomes.binary import Binary
from equipoise.outcomes.change import Change
from equipoise.outcomes.dosed import Dosed
from equipoise.outcomes.kind import Kind
from equipoise.outcomes.number import Number
from equipoise.outcomes.survival import Survival
from equipoise.spec.model import Spec

KINDS: dict[str, type[Kind]] = {
    "number": Number,
    "binary": Binary,
    "change": Change,
    "survival": Survival,
}


def kind_of(values: Floats, time: Floats | None) -> str:
    if time is not None:
        return "survival"
    return "binary" if ((values == 0) | (values == 1)).all() else "number"


def estimator(sample: Sample, outcome: Outcome, spec: Spec) -> Kind:
    """The one place where the kind of treatment decides how an effect is estimated."""
    return (Dosed if sample.cohort.dose is not None else KINDS[outcome.kind])(sample, outcome, spec)
