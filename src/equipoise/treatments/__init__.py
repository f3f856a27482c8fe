"""The kinds of treatment. Each is one class, with what it supports, its estimator and its words."""

from equipoise.treatments.arms import Arms, SeveralArms, TwoArms
from equipoise.treatments.base import Pair, Treatment
from equipoise.treatments.dose import Dose

TREATMENTS: dict[str, type[Treatment]] = {kind.name: kind for kind in (TwoArms, SeveralArms, Dose)}

__all__ = ["TREATMENTS", "Arms", "Dose", "Pair", "SeveralArms", "Treatment", "TwoArms"]
