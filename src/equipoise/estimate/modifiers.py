"""Effect modification: doubly robust scores, projected on the modifiers over the target.

This is the best linear predictor of Semenova and Chernozhukov (2021).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equipoise.core import Sample
from equipoise.core.estimate import Heterogeneity, Segment, Slope
from equipoise.errors import listing
from equipoise.estimate.scores import MIN_PER_ARM, DoublyRobustScores, PartialEffect
from equipoise.estimators.base import ArmEstimator, Estimator
from equipoise.inference.interval import Measurement, pooled, wald_p
from equipoise.inference.segments import Segments
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import independent_columns, solve
from equipoise.numerics.threads import parallel_map
from equipoise.spec.model import Spec

_MAX_RANGES, _MIN_UNITS_PER_RANGE = 4, 50


@dataclass(frozen=True)
class _Regressor:
    """A term along which the effect may vary."""

    term: str
    column: str
    segment: int | None = None  # The segment that it marks. A number in its own units has none.
    level: str | None = None
    reference: str | None = None


@dataclass(frozen=True)
class Layout:
    """The modifiers' segments and regressors. The blind design settles them once."""

    segments: dict[str, Segments]
    regressors: list[_Regressor]


@dataclass(frozen=True)
class Projection:
    """The slopes and the segments' effects under one imputation."""

    slopes: dict[_Regressor, PartialEffect]
    covariance: Floats
    degrees_of_freedom: float
    segments: dict[tuple[str, int], PartialEffect]
    centres: dict[str, float]
    average: float


class _Segmented(NamedTuple):
    segment: Ints
    sizes: Ints
    effects: dict[int, PartialEffect]


def lay_out(blind: Sample, columns: tuple[str, ...]) -> Layout | None:
    if not columns:
        return None
    segments, regressors = {name: _segments(blind, name) for name in columns}, []
    for name in columns:
        labels = segments[name].labels
        if name in blind.cohort.levels:
            reference = _reference_level(blind, segments[name])
            regressors += [
                _Regressor(f"{name}_{level}", name, number, level, labels[reference])
                for number, level in enumerate(labels)
                if number != reference
            ]
        elif labels == ["0", "1"]:
            regressors.append(_Regressor(name, name, level="1", reference="0"))
        else:
            regressors.append(_Regressor(name, name))
        if np.isnan(blind.cohort.columns[name]).any():
            regressors.append(_Regressor(f"{name}_missing", name, len(labels), "missing"))
    return Layout(segments, regressors)


def _segments(blind: Sample, column: str) -> Segments:
    cohort = blind.cohort
    if column in cohort.levels:
        return Segments(column, cohort.levels[column], None)
    values = cohort.columns[column][(blind.target > 0) & cohort.recorded(column)]
    count = int(np.clip(len(values) // _MIN_UNITS_PER_RANGE, 2, _MAX_RANGES))
    return Segments.cut(column, values, count, column in cohort.date_columns)


def _reference_level(blind: Sample, category: Segments) -> int:
    """Find the first level that both arms have enough of."""
    level, kept = category.numbers(blind.cohort.columns[category.column]), blind.design.weight > 0
    count = len(category.labels)
    sizes = [np.bincount(level[arm][kept[arm]], minlength=count + 1) for arm in blind.cohort.arms]
    return int(np.argmax(np.min(sizes, axis=0)[:count].clip(max=MIN_PER_ARM)))


def project(estimator: Estimator, layout: Layout) -> Projection:
    """Regress the doubly robust scores on the modifiers, and average them in each segment."""
    assert isinstance(estimator, ArmEstimator)
    scores, cohort = DoublyRobustScores(estimator), estimator.sample.cohort
    values = {name: cohort.columns[name][scores.units] for name in layout.segments}

    def by_segment(name: str) -> _Segmented:
        segment = layout.segments[name].numbers(values[name])
        sizes = scores.sizes(segment, len(layout.segments[name].labels) + 1)
        modifier = None if name in cohort.levels else values[name]
        return _Segmented(segment, sizes, scores.by_segment(segment, sizes, modifier))

    segmented = dict(zip(values, parallel_map(by_segment, values, len(scores.units)), strict=True))
    # The first row is the intercept, and each other is a regressor centred in the target.
    rows, centres = np.ones((1 + len(layout.regressors), len(scores.units))), {}
    for row, regressor in zip(rows[1:], layout.regressors, strict=True):
        if regressor.segment is None:
            row[:] = np.nan_to_num(values[regressor.column])
            known = ~np.isnan(values[regressor.column])
        else:
            row[:] = segmented[regressor.column].segment == regressor.segment
            known = np.ones(len(row), bool)
        centre = float(row @ scores.target / max(scores.target @ known, 1e-300))
        in_target = row[known & (scores.target > 0)]
        row[:] = (row - centre) * known if len(in_target) and np.ptp(in_target) else 0
        if regressor.segment is None:
            centres[regressor.column] = centre
    identified = independent_columns(Matrix(rows).gram(scores.target))
    coefficients, covariance, degrees = scores.regress(rows[identified])
    slopes = {}
    for index, position in enumerate(identified[1:], start=1):
        regressor = layout.regressors[position - 1]
        sizes = segmented[regressor.column].sizes
        size = sizes.sum() - sizes.max() if regressor.segment is None else sizes[regressor.segment]
        measured = Measurement(coefficients[index], covariance[index, index], degrees[index])
        slopes[regressor] = PartialEffect(measured, int(size))
    segments = {
        (name, number): effect
        for name in values
        for number, effect in segmented[name].effects.items()
    }
    average, median_degrees = float(coefficients[0]), float(np.median(degrees))
    return Projection(slopes, covariance[1:, 1:], median_degrees, segments, centres, average)


def summarise(
    imputations: list[Projection], layout: Layout | None, spec: Spec
) -> tuple[Heterogeneity | None, list[str]]:
    """Pool the projections over the imputations, and note the terms that have no slope."""
    if layout is None:
        return None, []
    first = imputations[0]
    estimable = [
        regressor
        for regressor in layout.regressors
        if all(
            regressor in fit.slopes and fit.slopes[regressor].smallest_arm >= MIN_PER_ARM
            for fit in imputations
        )
    ]
    slopes = [
        Slope(
            term=regressor.term,
            column=regressor.column,
            level=regressor.level,
            reference=regressor.reference,
            effect=pooled([fit.slopes[regressor].measured for fit in imputations]).effect(),
            smallest_arm=first.slopes[regressor].smallest_arm,
        )
        for regressor in estimable
    ]
    segments = [
        Segment(
            column=column,
            label=layout.segments[column].labels[number],
            modifier_mean=segment.modifier_mean,
            units=segment.units,
            effect=pooled([fit.segments[column, number].measured for fit in imputations]).effect(),
            smallest_arm=segment.smallest_arm,
        )
        for (column, number), segment in first.segments.items()
        if all((column, number) in fit.segments for fit in imputations)
    ]
    numeric = [regressor.column for regressor in estimable if regressor.segment is None]
    heterogeneity = Heterogeneity(
        scale=spec.estimate.scale if spec.scale.is_difference else "difference",
        slopes=slopes,
        segments=segments,
        centres={column: first.centres[column] for column in numeric},
        average=float(np.mean([fit.average for fit in imputations])),
        p_value=_joint_test(imputations, estimable) if estimable else None,
    )
    without_slope = [
        regressor.term for regressor in layout.regressors if regressor not in estimable
    ]
    if not without_slope:
        return heterogeneity, []
    note = (
        f"No slope is given for {listing(without_slope)}: an arm has fewer than {MIN_PER_ARM} kept "
        "units (or clusters) that vary in it, or it is collinear with the other modifiers."
    )
    return heterogeneity, [note]


def _joint_test(imputations: list[Projection], regressors: list[_Regressor]) -> float:
    """Test that all these slopes are zero."""
    slopes, covariances = [], []
    for fit in imputations:
        positions = [list(fit.slopes).index(regressor) for regressor in regressors]
        slopes.append([fit.slopes[regressor].measured.value for regressor in regressors])
        covariances.append(fit.covariance[np.ix_(positions, positions)])
    covariance, count = np.mean(covariances, axis=0), len(imputations)
    degrees = float(np.mean([fit.degrees_of_freedom for fit in imputations]))
    if count > 1:
        # Li, Raghunathan and Rubin's D1 assumes one relative increase in variance for all slopes.
        between = (1 + 1 / count) * np.atleast_2d(np.cov(np.transpose(slopes)))
        increase = float(np.trace(solve(covariance, between))) / len(regressors)
        covariance = covariance * (1 + increase)
        missing_information = increase / (1 + increase)
        degrees = 1 / (1 / degrees + missing_information**2 / (len(regressors) * (count - 1)))
    return wald_p(np.mean(slopes, axis=0), covariance, degrees)
