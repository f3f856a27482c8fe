"""The flow diagram, from the rows that were read to the units that were analysed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from equipoise.core import Findings
from equipoise.core.attrition import BY_DESIGN, BY_RULE, Cause, FlowStep
from equipoise.report.labels import Labels
from equipoise.report.study import Study
from equipoise.report.style import GREY, Plot, clip, wrapped
from equipoise.report.topics.flow import TITLE

_WIDTH, _LINE_HEIGHT, _PADDING, _GAP = 6.2, 0.165, 0.07, 0.24  # All lengths are in inches.
_MAX_REASONS, _MAX_COLUMNS = 12, 3
# These are the left and right edges of boxes.
_MAIN_EDGES, _CENTRED_EDGES, _SIDE_EDGES = (0.75, 3.35), (1.8, _WIDTH - 1.8), (3.6, 6.18)
# Each box before the design, with the losses that lead to it.
_STAGES = {
    "Eligible": {
        "Not eligible": {Cause.INELIGIBLE},
        "Left out for an unrecorded value": {Cause.NOT_RECORDED},
    },
    "Entered the design": {"Left out": set(Cause) - BY_RULE - BY_DESIGN},
}

_Point = tuple[float, float]


class _Box(NamedTuple):
    left: float
    right: float
    top: float
    lines: list[str]
    is_loss: bool

    @property
    def height(self) -> float:
        return 2 * _PADDING + _LINE_HEIGHT * len(self.lines)


@dataclass
class _Diagram:
    """Boxes and the lines between them, measured from the top left."""

    boxes: list[_Box] = field(default_factory=list)
    lines: list[tuple[_Point, _Point, bool]] = field(default_factory=list)

    def add_box(self, edges: _Point, top: float, texts: list[str], is_loss: bool = False) -> float:
        """Add a box with these paragraphs, and return its bottom edge."""
        left, right = edges
        lines = [line for text in texts for line in wrapped(text, right - left - 0.3)]
        self.boxes.append(_Box(left, right, top, lines, is_loss))
        return top + self.boxes[-1].height

    def add_line(self, start: _Point, end: _Point, arrow: bool = True) -> None:
        self.lines.append((start, end, arrow))

    def draw(self) -> Figure:
        height = max(box.top + box.height for box in self.boxes) + 0.02
        figure = Figure(figsize=(_WIDTH, height))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
        axes.set_axis_off()
        for box in self.boxes:
            if box.is_loss:
                fill, text_x, alignment = "white", box.left + 0.1, "left"
            else:
                fill, text_x, alignment = "#eef5fa", (box.left + box.right) / 2, "center"
            frame = Rectangle((box.left, box.top), box.right - box.left, box.height, linewidth=0.8)
            frame.set(facecolor=fill, edgecolor=GREY)
            axes.add_patch(frame)
            for number, line in enumerate(box.lines):
                text_y = box.top + _PADDING + _LINE_HEIGHT * (number + 0.55)
                axes.text(text_x, text_y, line, ha=alignment, va="center")
        for (x, y), (end_x, end_y), arrow in self.lines:
            axes.plot([x, end_x], [y, end_y], color=GREY, linewidth=0.8)
            if arrow and x == end_x:
                axes.plot(end_x, end_y - 0.035, "v", color=GREY, markersize=4)
            elif arrow:
                axes.plot(end_x - 0.035, end_y, ">", color=GREY, markersize=4)
        return figure


def figure(study: Study) -> Plot:
    diagram = _Diagram()
    start = _add_stages_before_design(diagram, study.findings.verdict.flow)
    _add_groups(diagram, start, study.findings)
    return Plot(diagram.draw(), TITLE)


def _add_stages_before_design(diagram: _Diagram, flow: list[FlowStep]) -> _Point:
    """Add the boxes from the rows read to those that enter the design. Return where they end."""
    losses = [step for step in flow if step.kind in set(Cause) - BY_DESIGN and step.size]
    edges = _MAIN_EDGES if losses else _CENTRED_EDGES
    remaining, middle = flow[0].size, sum(edges) / 2
    depth = diagram.add_box(edges, 0.02, ["Rows in the table", _count(remaining)])
    for stage, causes_by_title in _STAGES.items():
        texts = []
        for title, causes in causes_by_title.items():
            sizes = {step.rule or step.label: step.size for step in losses if step.kind in causes}
            if sizes:
                texts += _list_losses(title, sizes)
                remaining -= sum(sizes.values())
        if not texts:
            continue
        top = depth + _GAP / 2
        bottom = diagram.add_box(_SIDE_EDGES, top, texts, is_loss=True)
        diagram.add_line((middle, (top + bottom) / 2), (_SIDE_EDGES[0], (top + bottom) / 2))
        diagram.add_line((middle, depth), (middle, bottom + _GAP / 2))
        depth = diagram.add_box(edges, bottom + _GAP / 2, [stage, _count(remaining)])
    return middle, depth


def _add_groups(diagram: _Diagram, start: _Point, findings: Findings) -> None:
    """Add a column for each treatment group, or one for all of them if they are many."""
    titles, flow = Labels(findings).groups, findings.verdict.flow
    losses = [step for step in flow if step.kind in BY_DESIGN]
    columns = [[group] for group in titles] if len(titles) <= _MAX_COLUMNS else [list(titles)]
    edges = _column_edges(len(columns))
    middles = [(left + right) / 2 for left, right in edges]
    start_x, depth = start[0], start[1] + _GAP / 2
    diagram.add_line(start, (start_x, depth), arrow=False)
    diagram.add_line((min(*middles, start_x), depth), (max(*middles, start_x), depth), arrow=False)
    bottoms = [depth] * len(columns)

    def add_row(describe: Callable[[list[str]], list[str]], is_loss: bool = False) -> None:
        top = max(bottoms) + _GAP
        for column, groups in enumerate(columns):
            diagram.add_line((middles[column], bottoms[column]), (middles[column], top))
            bottoms[column] = diagram.add_box(edges[column], top, describe(groups), is_loss)

    def entered(groups: list[str]) -> list[str]:
        sizes = {group: findings.group_size("n", group) for group in groups}
        return [f"{clip(titles[group], 60)}: {_count(size)}" for group, size in sizes.items()]

    def dropped(groups: list[str]) -> list[str]:
        sizes = {step.label: -sum(step.counts[group] for group in groups) for step in losses}
        return _list_losses("Left out by the design", {label: n for label, n in sizes.items() if n})

    def analysed(groups: list[str]) -> list[str]:
        texts = ["Analysed" if findings.estimates.main else "Kept by the design"]
        for group in groups:
            kept, effective = flow[-1].counts[group], findings.group_size("ess", group)
            text = f"{clip(titles[group], 40)}: {_count(kept)}" if len(groups) > 1 else _count(kept)
            if effective < kept * (1 - 1e-9):
                text += f" (effective {effective:,.0f})"
            texts.append(text)
        return texts

    add_row(entered)
    if losses:
        add_row(dropped, is_loss=True)
    add_row(analysed)


def _column_edges(count: int) -> list[_Point]:
    """Share the width among so many columns, with a gutter between neighbours."""
    width, edges = _WIDTH / count, []
    for column in range(count):
        left_gutter = 0.1 if column > 0 else 0
        right_gutter = 0.1 if column < count - 1 else 0
        left, right = width * column + 0.02, width * (column + 1) - 0.02
        edges.append((left + left_gutter, right - right_gutter))
    return edges


def _list_losses(title: str, sizes: dict[str, int]) -> list[str]:
    listed, unlisted = list(sizes.items())[:_MAX_REASONS], list(sizes.values())[_MAX_REASONS:]
    if unlisted:
        listed.append((f"{len(unlisted)} further rules", sum(unlisted)))
    bullets = [f"• {clip(reason, 90)}: {size:,}" for reason, size in listed]
    return [f"{title}: {_count(sum(sizes.values()))}", *bullets]


def _count(size: float) -> str:
    return f"n\xa0=\xa0{size:,}"
