"""For whom the effect is larger, in sentences that agree with every row of the tables."""

from collections.abc import Iterator

from equipoise.core import Findings
from equipoise.core.estimate import Heterogeneity, Segment
from equipoise.errors import listing
from equipoise.report.blocks import paragraph
from equipoise.report.digits import p_value, with_interval
from equipoise.report.labels import Labels

_LEVEL = 0.05
_MAX_MODIFIERS_NAMED = 3


def for_whom(findings: Findings) -> str:
    """Say whether the effect varies, along which modifiers, and between which subgroups."""
    main, labels = findings.estimates.main, Labels(findings)
    if not main:
        return ""
    subgroups = _between_subgroups(findings, labels)
    variation = main.heterogeneity
    if not (variation and variation.slopes and variation.p_value is not None):
        return subgroups
    modifiers = list(dict.fromkeys(slope.column for slope in variation.slopes))
    slopes = sorted(variation.slopes, key=lambda slope: slope.effect.p_value)
    # Each modifier gets the p-value of its clearest slope.
    singled_out: dict[str, float] = {}
    for slope in slopes:
        if slope.effect.p_value < _LEVEL:
            singled_out.setdefault(slope.column, slope.effect.p_value)
    uneven = [name for name in modifiers if name not in singled_out and _is_uneven(variation, name)]

    joint_test = p_value(variation.p_value)
    if variation.p_value < _LEVEL:
        sentences = [f"The difference is not the same for all ({joint_test})."]
        if not singled_out:
            sentences.append("No one modifier accounts for that alone.")
    elif singled_out or uneven or subgroups:
        sentences = [f"The joint test of the modifiers' slopes gives {joint_test}."]
    else:
        named = listing(map(labels.column, modifiers))
        return (
            f"There is no clear sign that the difference rises or falls with {named} "
            f"({joint_test})."
        )
    sentences += _single_slopes(singled_out, len(slopes), labels)
    if uneven:
        sentences.append(
            f"Parts of the target by {listing(map(labels.column, uneven))} have intervals that do "
            "not overlap, which the slopes do not show."
        )
    clear = [name for name, p in singled_out.items() if p < _LEVEL / len(slopes)]
    for modifier in [*(clear or singled_out), *uneven][:_MAX_MODIFIERS_NAMED]:
        if len(segments := _by_effect(variation, modifier)) > 1:
            lowest, highest = segments[0], segments[-1]
            sentences.append(
                f"Where {labels.column(modifier)} is {highest.label} it is "
                f"{with_interval(highest.effect)}, and where it is {lowest.label}, "
                f"{with_interval(lowest.effect)}."
            )
    return paragraph([*sentences, subgroups])


def _single_slopes(p_values: dict[str, float], n_slopes: int, labels: Labels) -> Iterator[str]:
    """Name the modifiers with a small p-value, apart by whether it passes Bonferroni's bound."""
    if n_slopes == 1:  # The joint test is then that slope's.
        return
    clear: list[str] = []
    doubtful: list[str] = []
    for name, p in p_values.items():
        (clear if p < _LEVEL / n_slopes else doubtful).append(
            f"{labels.column(name)} ({p_value(p)})"
        )
    if clear:
        yield f"It varies with {listing(clear)}, even allowing for {n_slopes} slopes."
    if doubtful:
        yield (
            f"It may vary with {listing(doubtful)}, though among {n_slopes} slopes that could be "
            "chance."
        )


def _by_effect(variation: Heterogeneity, modifier: str) -> list[Segment]:
    segments = (segment for segment in variation.segments if segment.column == modifier)
    return sorted(segments, key=lambda segment: segment.effect.estimate)


def _is_uneven(variation: Heterogeneity, modifier: str) -> bool:
    """Say whether two of a modifier's parts have intervals that do not overlap."""
    effects = [segment.effect for segment in _by_effect(variation, modifier)]
    return any(first.ci_high < second.ci_low for first in effects for second in effects)


def _between_subgroups(findings: Findings, labels: Labels) -> str:
    tests = {
        labels.contrast(contrast, labels.column(column)): p
        for column, by_contrast in findings.estimates.interactions.items()
        for contrast, p in by_contrast.items()
    }
    differing = [f"{name} ({p_value(p)})" for name, p in tests.items() if p < _LEVEL]
    if not differing:
        return ""
    sentence = f"The subgroups' effects differ by {listing(differing)}"
    if min(tests.values()) >= _LEVEL / len(tests):
        sentence += f", though among {len(tests)} tests that could be chance"
    return f"{sentence}."
