"""How every plot looks, and saving one so that equal numbers give equal bytes."""

import io
import textwrap
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import cycle
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.textpath import text_to_path

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
WIDTH = 5.8
_ARM_COLOURS = (ORANGE, BLUE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MARKERS = "os^Dv<>p"

# Tried in turn for characters that matplotlib's own font lacks.
_WIDE_FONTS = (
    "Noto Sans CJK JP", "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "Malgun Gothic",
    "Arial Unicode MS", "Noto Sans Devanagari", "Noto Sans Thai",
)  # fmt: skip
_STYLE: Any = {
    "axes.prop_cycle": cycler(
        color=[BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
    ),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the reader's browser has fonts for every script
    "svg.hashsalt": "equipoise",
    "text.parse_math": False,  # a $ in a column's name is a dollar
}


@contextmanager
def drawing() -> Iterator[None]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    family = ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed), "sans-serif"]
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({**_STYLE, "font.family": family})
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def arm_styles(arms: Iterable[str]) -> list[tuple[str, str, str]]:
    """Each with its colour and its kind of line."""
    return list(zip(arms, cycle(_ARM_COLOURS), cycle(("-", "--", "-.", ":")), strict=False))


def arm_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    across = max(1, int(WIDTH // (0.7 + max(map(inches, labels)))))
    figure.legend(handles, labels, loc="outside upper right", ncols=min(len(labels), across))
    return figure


def rendered(figure: Figure, kind: str) -> bytes:
    """As `svg`, `pdf` or `png`, with no date in it."""
    if layout := figure.get_layout_engine():  # once, since saving would draw twice for it
        layout.execute(figure)
        figure.set_layout_engine(None)
    output = io.BytesIO()
    blank = {"svg": ("Date", "Format", "Type"), "pdf": ("CreationDate", "Producer")}
    metadata = dict.fromkeys(("Creator", *blank.get(kind, ("Software",))))
    figure.savefig(output, format=kind, metadata=metadata, dpi=600 if kind == "png" else "figure")
    return output.getvalue()


@lru_cache(4_096)
def inches(label: str) -> float:
    """Its width. A character that the font lacks may be drawn a full square wide."""
    font = font_manager.FontProperties()
    width = text_to_path.get_text_width_height_descent(label, font, ismath=False)[0]
    return max(width, font.get_size() * sum(mark > "\u2e7f" for mark in label)) / 72


def wrapped(text: str, room: float) -> list[str]:
    """In lines of at most `room` inches."""
    letters = len(text)
    while letters > 4 and any(inches(line) > room for line in textwrap.wrap(text, letters)):
        letters = min(letters - 1, int(1.15 * len(text) * room / inches(text)))
    return textwrap.wrap(text, max(letters, 4))


def clip(label: str, room: int = 34) -> str:
    """A label cut in the middle to fit, since names often differ at their end."""
    label = "".join(mark if mark.isprintable() else " " for mark in label)
    width = sum(1.7 if unicodedata.east_asian_width(mark) in "WF" else 1 for mark in label)
    if width <= room:
        return label
    half = int(len(label) * (room - 1) / width) // 2
    return f"{label[:half]}…{label[-half:]}"
