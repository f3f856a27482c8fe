"""Numbers as they are shown."""

import math

from equipoise.core.estimate import Effect


def figure(value: float, like: float | None = None, digits: int = 4) -> str:
    """`value` to about so many significant digits of `like`."""
    size = abs(value if like is None else like)
    if math.isnan(value):
        return "-"
    if not math.isfinite(value) or not size > 0:
        return f"{value:g}"
    if not 1e-5 <= size < 1e12:
        return f"{value:.3e}"
    places = (min(digits, 3) if size < 10 else digits) - 1 - math.floor(math.log10(size))
    return f"{value:z,.{max(0, places)}f}"


def effect_figures(effect: Effect) -> tuple[str, str, str]:
    """The estimate and its bounds, to the same place."""
    like = min(max(abs(effect.estimate), effect.ci_high - effect.estimate), 100 * effect.se)
    return figure(effect.estimate, like), figure(effect.ci_low, like), figure(effect.ci_high, like)


def with_interval(effect: Effect) -> str:
    return "{} (95% CI {} to {})".format(*effect_figures(effect))


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def p_cell(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def effect_cells(effect: Effect | None) -> list[str]:
    """The estimate, its interval and its test."""
    if effect is None:
        return ["withheld", "", ""]
    point, low, high = effect_figures(effect)
    return [point, f"{low} to {high}", p_cell(effect.p_value)]
