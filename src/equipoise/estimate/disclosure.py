"""The estimates that may be published, under report.min_cell."""

import math
from collections import Counter
from typing import TypeVar

from equipoise.core import Refusal, Sample
from equipoise.core.estimate import (
    Counts,
    Effect,
    Ending,
    Estimates,
    Further,
    Heterogeneity,
)
from equipoise.errors import DesignError
from equipoise.inference.disclosure import few_apart, round_step, rounded, without_rows
from equipoise.inference.interval import Measurement
from equipoise.spec.model import RATIOS

Ended = TypeVar("Ended", bound=Ending)


def disclosed(estimates: Estimates, sample: Sample, min_cell: int) -> Estimates:
    main = estimates.main
    if min_cell < 2:
        return estimates
    too_few = f"An arm keeps fewer units than report.min_cell ({min_cell}), so its mean is private."

    def ending(own: Ended) -> Ended:
        refusal = own.refusal
        if own.effects and own.fewest < min_cell:
            refusal = Refusal(step="estimate", reason=too_few)
        return (
            own.refused(Refusal(step=refusal.step, reason=without_rows(refusal.reason)))
            if refusal
            else own
        )

    def further(own: Further) -> Further:
        notes = own.warnings if own.effects else []
        return own.model_copy(update={"warnings": [*map(without_rows, notes)]})

    others = {name: further(ending(own)) for name, own in estimates.further.items()}
    estimates = estimates.model_copy(update={"further": others})
    if main is None:
        return estimates
    [whole] = estimates.of("main")
    if whole.fewest < min_cell:
        raise DesignError(too_few)

    contrasts = main.contrasts
    if few_apart(sample, min_cell):  # their outcomes would follow from it and the adjusted means
        blur = whole.analysis.scale, min_cell / math.sqrt(whole.fewest)
        contrasts = {
            name: own.model_copy(update={"naive": _blurred(own.naive, *blur)})
            for name, own in contrasts.items()
        }
    shown: dict[str, object] = {
        "contrasts": contrasts,
        "warnings": [*map(without_rows, main.warnings)],
        "counts": {arm: _counts(own, min_cell) for arm, own in main.counts.items()},
        "heterogeneity": main.heterogeneity and _heterogeneity(main.heterogeneity, min_cell),
    }
    if fitted := main.calibration:
        named = {at.analysis.outcome for at in estimates.results if at.fewest >= min_cell}
        controls = {name: effect for name, effect in fitted.controls.items() if name in named}
        shown["calibration"] = fitted.model_copy(update={"controls": controls})
    main = main.model_copy(update=shown)
    return estimates.model_copy(update={"main": main, "results": [*map(ending, estimates.results)]})


def _counts(counts: Counts, min_cell: int) -> Counts:
    events = counts.events or 0
    few = 0 < events < min_cell or 0 < counts.units - events < min_cell
    return counts.model_copy(update={"events": None}) if few else counts


def _heterogeneity(found: Heterogeneity, min_cell: int) -> Heterogeneity:
    slopes = [slope for slope in found.slopes if slope.fewest >= min_cell]
    segments = [part for part in found.segments if part.fewest >= min_cell]
    # Beside a part that is hidden, a lone one would give it away.
    held = Counter(part.column for part in segments)
    shown = {
        "slopes": slopes,
        "segments": [part for part in segments if held[part.column] > 1],
        "centres": {
            at.column: found.centres[at.column] for at in slopes if at.column in found.centres
        },
    }
    return found.model_copy(update=shown)


def _blurred(effect: Effect, scale: str, standard_errors: float) -> Effect:
    if not effect.se:
        return effect
    value = math.log(effect.estimate) if scale in RATIOS else effect.estimate
    step = round_step(standard_errors * effect.se)
    se = max(rounded(effect.se, step / 2), step / 2)
    return Measurement(rounded(value, step), se**2).effect(scale)
