"""How the effect varies: doubly robust scores, projected on the modifiers over the target.

This is the best linear predictor of Semenova and Chernozhukov (2021).
"""

from dataclasses import dataclass

import numpy as np

from equipoise.core import Sample
from equipoise.core.estimate import Heterogeneity, Segment, Slope
from equipoise.errors import listing
from equipoise.estimate.scores import FEWEST, Part, Scored
from equipoise.inference.interval import Measurement, pooled, wald_p
from equipoise.inference.segments import Segments
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import independent, solve
from equipoise.numerics.threads import in_parallel
from equipoise.outcomes import Kind
from equipoise.spec.model import Spec

_MOST_RANGES, _UNITS_A_RANGE = 4, 50


@dataclass(frozen=True)
class _Direction:
    """A term along which the effect may vary."""

    term: str
    column: str
    code: int | None = None  # the segment that it marks; None for a number in its own units
    level: str | None = None
    reference: str | None = None


@dataclass(frozen=True)
class Layout:
    segments: dict[str, Segments]
    directions: list[_Direction]


@dataclass(frozen=True)
class Projection:
    """On one imputation."""

    slopes: dict[_Direction, Part]
    covariance: Floats
    freedom: float
    segments: dict[tuple[str, int], Part]
    centres: dict[str, float]
    average: float


def lay_out(blind: Sample, columns: tuple[str, ...]) -> Layout | None:
    """A category's levels are set against the first that both arms have enough of."""
    segments, directions = {name: _segments(blind, name) for name in columns}, []
    for name, own in segments.items():
        values, missing = blind.cohort.columns[name], len(own.labels)
        if own.cuts is None:
            codes, kept = own.codes(values), blind.design.weight > 0
            arms = blind.cohort.arms
            sizes = np.min([np.bincount(codes[at][kept[at]], None, missing + 1) for at in arms], 0)
            first = int(np.argmax(sizes[:missing].clip(max=FEWEST)))
            directions += [
                _Direction(f"{name}_{level}", name, code, level, own.labels[first])
                for code, level in enumerate(own.labels)
                if code != first
            ]
        else:
            flag = own.labels == ["0", "1"]
            directions.append(_Direction(name, name, None, *(("1", "0") if flag else ())))
        if np.isnan(values).any():
            directions.append(_Direction(f"{name}_missing", name, missing, "missing"))
    return Layout(segments, directions) if columns else None


def _segments(blind: Sample, column: str) -> Segments:
    cohort = blind.cohort
    if column in cohort.levels:
        return Segments(column, cohort.levels[column], None)
    values = cohort.columns[column][(blind.target > 0) & cohort.known(column)]
    count = int(np.clip(len(values) // _UNITS_A_RANGE, 2, _MOST_RANGES))
    return Segments.cut(column, values, count, column in cohort.dated)


def project(kind: Kind, layout: Layout) -> Projection:
    scored = Scored(kind)
    values = {name: kind.sample.cohort.columns[name][scored.units] for name in layout.segments}
    size = len(scored.units)

    def segmented(name: str) -> tuple[Ints, Ints, dict[int, Part]]:
        own = layout.segments[name]
        codes = own.codes(values[name])
        sizes = scored.sizes(codes, len(own.labels) + 1)
        return (
            codes,
            sizes,
            scored.by_segment(codes, sizes, None if own.cuts is None else values[name]),
        )

    found = dict(zip(values, in_parallel(segmented, values, size), strict=True))
    rows, centres = np.ones((1 + len(layout.directions), size)), dict[str, float]()
    for row, direction in zip(rows[1:], layout.directions, strict=True):
        codes, own = found[direction.column][0], values[direction.column]
        row[:] = np.nan_to_num(own) if direction.code is None else codes == direction.code
        known = ~np.isnan(own) | (direction.code is not None)
        centre = float(row @ scored.target / max(scored.target @ known, 1e-300))
        held = row[known & (scored.target > 0)]
        row[:] = (row - centre) * known if len(held) and np.ptp(held) else 0
        centres |= {direction.column: centre} if direction.code is None else {}
    live = independent(Matrix(rows).gram(scored.target))
    slopes, covariance, freedoms, freedom = scored.regress(rows[live])
    parts = {}
    for at, position in enumerate(live[1:], start=1):
        direction = layout.directions[position - 1]
        sizes = found[direction.column][1]
        fewest = sizes.sum() - sizes.max() if direction.code is None else sizes[direction.code]
        measured = Measurement(slopes[at], covariance[at, at], freedoms[at])
        parts[direction] = Part(measured, int(fewest))
    segments = {(name, code): part for name, own in found.items() for code, part in own[2].items()}
    return Projection(parts, covariance[1:, 1:], freedom, segments, centres, float(slopes[0]))


def summarise(
    every: list[Projection], layout: Layout | None, spec: Spec
) -> tuple[Heterogeneity | None, list[str]]:
    """Pooled over the imputations. Also returns a note of the terms that have no slope."""
    if layout is None:
        return None, []
    first = every[0]
    shown = [
        direction
        for direction in layout.directions
        if all(direction in own.slopes and own.slopes[direction].fewest >= FEWEST for own in every)
    ]
    slopes = [
        Slope(
            term=at.term,
            column=at.column,
            level=at.level,
            reference=at.reference,
            effect=pooled([own.slopes[at].measured for own in every]).effect(),
            fewest=first.slopes[at].fewest,
        )
        for at in shown
    ]
    segments = [
        Segment(
            column=key[0],
            label=layout.segments[key[0]].labels[key[1]],
            at=part.at,
            units=part.units,
            effect=pooled([own.segments[key].measured for own in every]).effect(),
            fewest=part.fewest,
        )
        for key, part in first.segments.items()
        if all(key in own.segments for own in every)
    ]
    found = Heterogeneity(
        scale="rmst" if spec.estimate.scale == "rmst" else "difference",
        slopes=slopes,
        segments=segments,
        centres={at.column: first.centres[at.column] for at in shown if at.code is None},
        average=float(np.mean([own.average for own in every])),
        p_value=_joint_test(every, shown) if shown else None,
    )
    unshown = [direction.term for direction in layout.directions if direction not in shown]
    note = (
        f"No slope is given for {listing(unshown)}: in an arm under {FEWEST} kept units, or "
        "clusters, differ in it, or the other modifiers determine it."
    )
    return found, [note] * bool(unshown)


def _joint_test(every: list[Projection], shown: list[_Direction]) -> float:
    values = np.array([[own.slopes[at].measured.value for at in shown] for own in every])
    places = [[list(own.slopes).index(at) for at in shown] for own in every]
    covariance = np.mean(
        [own.covariance[np.ix_(at, at)] for own, at in zip(every, places, strict=True)], axis=0
    )
    freedom = float(np.mean([own.freedom for own in every]))
    if len(every) > 1:
        # Li, Raghunathan and Rubin's D1: the loss of information is taken as equal in all slopes.
        between = (1 + 1 / len(every)) * np.atleast_2d(np.cov(values.T))
        lost = float(np.trace(solve(covariance, between))) / len(shown)
        covariance = covariance * (1 + lost)
        freedom = 1 / (1 / freedom + (lost / (1 + lost)) ** 2 / (len(shown) * (len(every) - 1)))
    return wald_p(values.mean(axis=0), covariance, freedom)
