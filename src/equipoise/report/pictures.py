"""The title and the legend of each figure."""

from collections.abc import Iterable

from equipoise.core import Findings
from equipoise.report.blocks import Picture


def pictures(findings: Findings, drawn: Iterable[str]) -> dict[str, Picture]:
    main = findings.estimates.main
    competing = main and main.curves and main.curves.competing
    curves = (
        "Cumulative incidence, with competing events" if competing else "Share free of the event"
    )
    scores = "Each row is the probability of one arm, of at most six." * (
        findings.verdict.kind.name != "two"
    )
    love = "The least balanced terms come first. Those in the shaded band pass."
    legends = {
        "flow": ("From the table to the analysed units", ""),
        "balance": ("Balance before and after adjustment", love),
        "codes": ("Balance of every code", "A larger point stands for more codes."),
        "overlap": ("The propensity score in each arm, before and after adjustment", scores),
        "weights": ("The weights of the kept units", "Those beyond the axis are in its end bins."),
        "distributions": (
            "The least balanced terms",
            "These differ most in mean or in distribution after adjustment. The end bins include "
            "the tails.",
        ),
        "effect": ("The effect, with its 95% interval", ""),
        "survival": (
            curves,
            "In the target under each treatment, read at regular times. The bands are pointwise "
            "95% intervals.",
        ),
        "subgroups": ("The effect in each subgroup", "Each has a design of its own."),
        "modifiers": (
            "The effect along each modifier",
            "Points are parts of the target, with 95% intervals. A solid line is the projection, "
            "with any other modifiers at their means; the dashed line is the average effect.",
        ),
        "calibration": (
            "The negative controls and the effect",
            "Without bias, 95% of the controls would lie between the dashed lines. The shaded band "
            "holds 95% of what the fitted systematic error gives.",
        ),
        "dose_response": (
            "The mean outcome if all of the target took one dose",
            "The band is a pointwise 95% interval. The curve is drawn only where enough units took "
            "about that dose, and were like the target once weighted.",
        ),
        "analyses": ("The analyses that were released", ""),
    }
    continued = ("Balance before and after adjustment, continued", love)
    return {name: Picture(name, *legends.get(name, continued)) for name in drawn}
