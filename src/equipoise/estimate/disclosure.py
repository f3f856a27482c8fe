"""The estimates that may be published, under report.min_cell."""

import math

from equipoise.core import Refusal, Sample
from equipoise.core.estimate import Effect, Estimates, Further, Result
from equipoise.errors import DesignError
from equipoise.inference.disclosure import few_apart, round_step, rounded, without_rows
from equipoise.inference.interval import Measurement
from equipoise.spec.model import RATIOS


def disclosed(estimates: Estimates, sample: Sample, min_cell: int) -> Estimates:
    main = estimates.main
    if min_cell < 2:
        return estimates
    too_few = f"An arm keeps fewer units than report.min_cell ({min_cell}), so its mean is private."

    def further(own: Further) -> Further:
        refusal = own.refusal
        if own.effect and own.fewest < min_cell:
            refusal = Refusal(step="estimate", reason=too_few)
        if refusal:
            told = Refusal(step=refusal.step, reason=without_rows(refusal.reason))
            return own.model_copy(update={"effect": None, "refusal": told, "warnings": []})
        return own.model_copy(update={"warnings": [*map(without_rows, own.warnings)]})

    others = {name: further(own) for name, own in estimates.further.items()}
    estimates = estimates.model_copy(update={"further": others})
    if main is None:
        return estimates
    [whole] = estimates.of("main")
    if whole.fewest < min_cell:
        raise DesignError(too_few)

    def result(own: Result) -> Result:
        if own.effect and own.fewest >= min_cell:
            return own
        refusal = own.refusal or Refusal(step="estimate", reason=too_few)
        refusal = Refusal(step=refusal.step, reason=without_rows(refusal.reason))
        return Result(analysis=own.analysis, refusal=refusal)

    naive = main.naive
    if few_apart(sample, min_cell):  # their outcomes would follow from it and the adjusted means
        naive = _blurred(naive, whole.analysis.scale, min_cell / math.sqrt(whole.fewest))
    main = main.model_copy(update={"naive": naive, "warnings": [*map(without_rows, main.warnings)]})
    return estimates.model_copy(update={"main": main, "results": [*map(result, estimates.results)]})


def _blurred(effect: Effect, scale: str, standard_errors: float) -> Effect:
    if not effect.se:
        return effect
    value = math.log(effect.estimate) if scale in RATIOS else effect.estimate
    step = round_step(standard_errors * effect.se)
    se = max(rounded(effect.se, step / 2), step / 2)
    return Measurement(rounded(value, step), se**2).effect(scale)
