"""figures.json holds what the release b2f90dd gave for each mix of options."""

import json

import pytest

from tests.releases import mixes

RELEASED = json.loads(mixes.FIGURES.read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", mixes.names())
def test_the_figures_are_those_of_the_release(name):
    expected = {
        key: value if isinstance(value, str) else pytest.approx(value, rel=1e-6, abs=1e-8)
        for key, value in RELEASED[name].items()
    }
    assert mixes.figures(name) == expected
