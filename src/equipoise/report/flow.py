"""The flow diagram, from the rows that were read to the units that were analysed."""

from dataclasses import dataclass, field

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from equipoise.core import Findings
from equipoise.core.attrition import BY_DESIGN, FlowStep
from equipoise.report.labels import Labels
from equipoise.report.style import GREY, clip, wrapped

_WIDTH, _LINE, _PAD, _GAP = 6.2, 0.165, 0.07, 0.24  # inches
_MOST_REASONS, _MOST_COLUMNS = 12, 3
_SPINE, _SIDE = (0.75, 3.35), (3.6, 6.18)  # left and right edges


@dataclass
class _Sheet:
    """Boxes and lines, in inches from the top left."""

    boxes: list[tuple[tuple[float, float], float, list[str], bool]] = field(default_factory=list)
    lines: list[tuple[tuple[float, float], tuple[float, float], bool]] = field(default_factory=list)

    def box(
        self, edges: tuple[float, float], top: float, texts: list[str], lost: bool = False
    ) -> float:
        """Returns its bottom."""
        lines = [line for text in texts for line in wrapped(text, edges[1] - edges[0] - 0.3)]
        self.boxes.append((edges, top, lines, lost))
        return top + _height(lines)

    def down(self, across: float, top: float, bottom: float, arrow: bool = True) -> float:
        self.lines.append(((across, top), (across, bottom), arrow))
        return bottom

    def drawn(self) -> Figure:
        height = max(top + _height(lines) for _, top, lines, _ in self.boxes) + 0.02
        figure = Figure(figsize=(_WIDTH, height))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        for (left, right), top, lines, lost in self.boxes:
            colours = {"facecolor": "white" if lost else "#eef5fa", "edgecolor": GREY}
            size = right - left, _height(lines)
            axes.add_patch(Rectangle((left, top), *size, linewidth=0.8, **colours))  # type: ignore[arg-type]
            for number, line in enumerate(lines):
                across = left + 0.1 if lost else (left + right) / 2
                down = top + _PAD + _LINE * (number + 0.55)
                axes.text(across, down, line, ha="left" if lost else "center", va="center")
        for (x, y), (to_x, to_y), arrow in self.lines:
            axes.plot([x, to_x], [y, to_y], color=GREY, linewidth=0.8)
            if arrow:
                tip = (to_x, to_y - 0.035, "v") if x == to_x else (to_x - 0.035, to_y, ">")
                axes.plot(*tip, color=GREY, markersize=4)
        return figure


def flow_diagram(findings: Findings) -> Figure:
    (read, *steps, kept), sheet = findings.verdict.flow, _Sheet()
    lost = [step for step in steps if step.unknown < 0 or min(step.counts.values()) < 0]
    stages = [
        ("Not eligible", [step for step in lost if step.rule], "Eligible"),
        (
            "Left out",
            [at for at in lost if not (at.rule or at.kind in BY_DESIGN)],
            "Entered the design",
        ),
    ]
    spine = _SPINE if any(own for _, own, _ in stages) else (1.8, _WIDTH - 1.8)
    left, middle = read.size, sum(spine) / 2
    depth = sheet.box(spine, 0.02, ["Rows in the table", f"n\xa0=\xa0{left:,}"])
    for title, own, remaining in (stage for stage in stages if stage[1]):
        sizes = {step.label: step.size for step in own}
        top = depth + _GAP / 2
        bottom = sheet.box(_SIDE, top, _reasons(title, sizes), lost=True)
        sheet.lines.append(((middle, (top + bottom) / 2), (_SIDE[0], (top + bottom) / 2), True))
        left -= sum(sizes.values())
        depth = sheet.down(middle, depth, bottom + _GAP / 2)
        depth = sheet.box(spine, depth, [remaining, f"n\xa0=\xa0{left:,}"])
    _arms(sheet, (middle, depth), findings, [step for step in lost if step.kind in BY_DESIGN], kept)
    return sheet.drawn()


def _arms(
    sheet: _Sheet,
    start: tuple[float, float],
    findings: Findings,
    lost: list[FlowStep],
    kept: FlowStep,
) -> None:
    """A column for each arm, or one for all of them if they are many."""
    names, (middle, depth) = Labels(findings).arms, start
    columns = [[arm] for arm in names] if len(names) <= _MOST_COLUMNS else [list(names)]
    room = _WIDTH / len(columns)
    edges = [
        (room * at + 0.02 + 0.1 * bool(at), room * (at + 1) - 0.02 - 0.1 * (at + 1 < len(columns)))
        for at in range(len(columns))
    ]
    middles = [sum(own) / 2 for own in edges]
    depth = sheet.down(middle, depth, depth + _GAP / 2, arrow=False)
    sheet.lines.append(((min(*middles, middle), depth), (max(*middles, middle), depth), False))

    def entered(arms: list[str]) -> list[str]:
        return [
            f"{clip(names[arm], 60)}: n\xa0=\xa0{findings.group_size('n', arm):,}" for arm in arms
        ]

    def dropped(arms: list[str]) -> list[str]:
        sizes = {step.label: -sum(step.counts[arm] for arm in arms) for step in lost}
        return _reasons("Left out by the design", {name: n for name, n in sizes.items() if n})

    def analysed(arms: list[str]) -> list[str]:
        lines = []
        for arm in arms:
            count, effective = kept.counts[arm], findings.group_size("ess", arm)
            weighted = f" (effective {effective:,.0f})" * (effective < count * (1 - 1e-9))
            lines.append(
                f"{f'{clip(names[arm], 40)}: ' * (len(arms) > 1)}n\xa0=\xa0{count:,}{weighted}"
            )
        return ["Analysed" if findings.estimates.main else "Kept by the design", *lines]

    bottoms = [depth] * len(columns)
    for texts in (entered, dropped, analysed) if lost else (entered, analysed):
        top = max(bottoms) + _GAP
        for at, arms in enumerate(columns):
            sheet.down(middles[at], bottoms[at], top)
            bottoms[at] = sheet.box(edges[at], top, texts(arms), lost=texts is dropped)


def _reasons(title: str, sizes: dict[str, int]) -> list[str]:
    named, rest = list(sizes.items())[:_MOST_REASONS], list(sizes.values())[_MOST_REASONS:]
    named += [(f"{len(rest)} further rules", sum(rest))] * bool(rest)
    lines = [f"• {clip(name, 90)}: {count:,}" for name, count in named]
    return [f"{title}: n\xa0=\xa0{sum(sizes.values()):,}", *lines]


def _height(lines: list[str]) -> float:
    return 2 * _PAD + _LINE * len(lines)
