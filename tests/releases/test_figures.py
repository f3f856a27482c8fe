"""figures.json holds what the release b2f90dd gave for each mix of options."""

import json

import pytest

from tests.releases import mixes

RELEASED = json.loads(mixes.FIGURES.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", mixes.names())
def test_the_figures_are_those_of_the_release(name):
    assert mixes.figures(name) == pytest.approx(RELEASED[name], rel=1e-6, abs=1e-8, nan_ok=True)
