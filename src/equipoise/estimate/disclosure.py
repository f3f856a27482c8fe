"""Small-cell suppression of the estimates: what may be published under report.min_cell."""

import math
from collections import Counter

from equipoise.core import Estimates, Refusal, Sample
from equipoise.core.estimate import Counts, Effect, Estimate, Heterogeneity
from equipoise.core.results import Result
from equipoise.errors import DesignError
from equipoise.inference.disclosure import groups_exposing_a_few, round_step, rounded, without_rows
from equipoise.inference.interval import Measurement
from equipoise.scales import SCALES

_TOO_FEW = "An arm keeps fewer units than report.min_cell ({}), so its mean is private."


def disclosed(estimates: Estimates, sample: Sample, min_cell: int) -> Estimates:
    """Return the estimates without any figure that describes fewer than `min_cell` people."""
    if min_cell < 2:
        return estimates
    results = [_published_result(result, min_cell) for result in estimates.results]
    main = estimates.main
    if main:
        main = _published_main(main, estimates, sample, min_cell)
    return estimates.model_copy(update={"main": main, "results": results})


def _published_result(result: Result, min_cell: int) -> Result:
    if result.effects and result.smallest_arm < min_cell:
        return result.refused(Refusal(step="estimate", reason=_TOO_FEW.format(min_cell)))
    if refusal := result.refusal:
        return result.refused(Refusal(step=refusal.step, reason=without_rows(refusal.reason)))
    return result.model_copy(update={"warnings": list(map(without_rows, result.warnings))})


def _published_main(
    main: Estimate, estimates: Estimates, sample: Sample, min_cell: int
) -> Estimate:
    [result] = estimates.with_role("main")
    if result.smallest_arm < min_cell:
        raise DesignError(_TOO_FEW.format(min_cell))
    published: dict[str, object] = {
        "warnings": list(map(without_rows, main.warnings)),
        "counts": {arm: _published_counts(counts, min_cell) for arm, counts in main.counts.items()},
    }
    # If the design left out a few, their outcomes would follow from the unadjusted effect.
    if groups_exposing_a_few(sample, min_cell):
        standard_errors = min_cell / math.sqrt(result.smallest_arm)
        published["contrasts"] = {
            name: contrast.model_copy(
                update={"naive": _rounded(contrast.naive, result.scale, standard_errors)}
            )
            for name, contrast in main.contrasts.items()
        }
    if main.heterogeneity:
        published["heterogeneity"] = _published_heterogeneity(main.heterogeneity, min_cell)
    if main.calibration:
        sizes = {
            control.outcome.column: control.smallest_arm
            for control in estimates.with_role("negative_control")
        }
        controls = main.calibration.controls.items()
        large_enough = {name: effect for name, effect in controls if sizes[name] >= min_cell}
        published["calibration"] = main.calibration.model_copy(update={"controls": large_enough})
    return main.model_copy(update=published)


def _published_counts(counts: Counts, min_cell: int) -> Counts:
    events = counts.events or 0
    if 0 < events < min_cell or 0 < counts.units - events < min_cell:
        return counts.model_copy(update={"events": None})
    return counts


def _published_heterogeneity(exact: Heterogeneity, min_cell: int) -> Heterogeneity:
    slopes = [slope for slope in exact.slopes if slope.smallest_arm >= min_cell]
    segments = [segment for segment in exact.segments if segment.smallest_arm >= min_cell]
    # A modifier's only published segment would give away the one that is suppressed.
    segments_of = Counter(segment.column for segment in segments)
    columns = {slope.column for slope in slopes}
    published = {
        "slopes": slopes,
        "segments": [segment for segment in segments if segments_of[segment.column] > 1],
        "centres": {column: mean for column, mean in exact.centres.items() if column in columns},
    }
    return exact.model_copy(update=published)


def _rounded(effect: Effect, scale: str, standard_errors: float) -> Effect:
    """Round the effect to steps of about so many standard errors."""
    if not effect.se:
        return effect
    is_ratio = SCALES[scale].is_ratio
    value = math.log(effect.estimate) if is_ratio else effect.estimate
    step = round_step(standard_errors * effect.se)
    se = max(rounded(effect.se, step / 2), step / 2)
    return Measurement(rounded(value, step), se**2, is_logarithm=is_ratio).effect()
