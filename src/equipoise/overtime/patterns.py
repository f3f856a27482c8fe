"""The search for patterns over time: what decides starting or stopping beyond the features.

Each one that is found becomes a term, which the default balances and every verdict judges.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from equipoise.core.person_periods import NEITHER, REFERENCE, TREATED, PersonPeriods
from equipoise.encode.pattern_words import describe
from equipoise.encode.patterns import MAX_PATTERNS, SearchSample, room_for_each
from equipoise.learners.search.patterns import Pattern, Rule
from equipoise.learners.search.residuals import Response
from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.stored import Columns
from equipoise.overtime.models import Encoded
from equipoise.spec.model import Spec

_LEAST_CHANGES = 30  # With fewer rows that start or stop, no pattern could stand out from chance.


def encode_with_patterns(periods: PersonPeriods, spec: Spec) -> Encoded:
    encoded, found = Encoded.of(periods, spec), dict[str, Floats]()
    for rows, is_given in _decisions(periods):
        search = SearchSample.of_units(periods, encoded.terms, rows)
        features = encoded.flexible.rows(rows)
        features = features.with_terms([_standardised(values[rows]) for values in found.values()])
        response = Response(is_given[rows].astype(np.float64), "binomial")
        for pattern in search.find(
            features, response, np.arange(len(rows)), MAX_PATTERNS - len(found)
        ):
            values = search.summary(pattern)
            name = _name(pattern, values, search, periods, spec.report.min_cell)
            found[f"pattern {len(found) + 1} ({name})"] = values
    if not found:
        return encoded
    columns: Columns[Floats] = Columns({**periods.columns.entries, **found})
    covariates = [*periods.covariates, *found]
    return Encoded.of(
        replace(periods, columns=columns, covariates=covariates, patterns=list(found)), spec
    )


def _decisions(periods: PersonPeriods) -> Iterator[tuple[Ints, Mask]]:
    """Yield a sample of the rows with each previous treatment, and who took a treatment there."""
    has_third_value = (periods.treatment == NEITHER).any()
    for previous in np.unique(periods.previous):
        for treatment in (TREATED, REFERENCE) if has_third_value else (TREATED,):
            is_given = periods.treatment == treatment
            sides = [
                np.flatnonzero((periods.previous == previous) & side)
                for side in (is_given, ~is_given)
            ]
            if min(map(len, sides)) >= _LEAST_CHANGES:
                sizes = room_for_each([len(side) for side in sides])
                spread = [
                    side[np.arange(size) * len(side) // size]
                    for side, size in zip(sides, sizes, strict=True)
                ]
                yield np.sort(np.concatenate(spread)), is_given


def _standardised(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1)


def _name(
    pattern: Pattern, values: Floats, search: SearchSample, periods: PersonPeriods, min_cell: int
) -> str:
    """Put a pattern into words, but without thresholds that set only a few people apart."""
    if isinstance(pattern, Rule):
        fewest = min(periods.count_people(values == side) for side in (0, 1))
        min_cell = sys.maxsize if fewest < min_cell else 0
    return describe(pattern, search, min_cell).text()
