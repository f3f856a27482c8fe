"""Small matching problems that are rich in ties, and their whole distance matrices."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

from equipoise.adjust.line import Line


@st.composite
def lines(draw, max_size=24):
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    size = draw(st.integers(2, max_size))
    # Eighths are exact in binary, so equal distances really are equal.
    logit = rng.integers(0, draw(st.sampled_from([3, 12, 1000])), size) / 8
    stratum = rng.integers(0, draw(st.sampled_from([1, 1, 3])), size)
    focal = rng.random(size) < draw(st.sampled_from([0.25, 0.5, 0.75]))
    unit = np.lexsort((logit, stratum))
    caliper = draw(st.sampled_from([np.inf, np.inf, 0.0, 0.125, 0.5, 10.0]))
    return Line(unit, logit[unit], stratum[unit], focal[unit], caliper)


@st.composite
def spaces(draw, max_size=24, ties=True):
    """Draw a line whose points also have coordinates, as for the Mahalanobis distance."""
    line = draw(lines(max_size))
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    coordinates = rng.normal(size=(len(line), 3))
    if ties and draw(st.booleans()):
        coordinates = coordinates.round()
    return replace(line, coordinates=coordinates)


def distances(line):
    """Return the distance from each point to each other, or infinity where no link is allowed."""
    gap = np.abs(line.logit[:, None] - line.logit)
    allowed = (gap <= line.caliper) & (line.stratum[:, None] == line.stratum)
    if line.coordinates is not None:
        gap = np.linalg.norm(line.coordinates[:, None] - line.coordinates, axis=2)
    return np.where(allowed & (line.focal[:, None] & ~line.focal), gap, np.inf)
