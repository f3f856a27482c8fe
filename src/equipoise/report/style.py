"""How every plot looks, and saving one so that equal numbers give equal bytes."""

import io
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.textpath import text_to_path

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"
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


def rendered(figure: Figure, kind: str) -> bytes:
    """As `svg` or `pdf`, with no date in it."""
    if layout := figure.get_layout_engine():  # once, since saving would draw twice for it
        layout.execute(figure)
        figure.set_layout_engine(None)
    output = io.BytesIO()
    blank = ("Date", "Format", "Type") if kind == "svg" else ("CreationDate", "Producer")
    figure.savefig(output, format=kind, metadata=dict.fromkeys(("Creator", *blank)))
    return output.getvalue()


def inches(label: str) -> float:
    """Its width. A character that the font lacks may be drawn a full square wide."""
    font = font_manager.FontProperties()
    width = text_to_path.get_text_width_height_descent(label, font, ismath=False)[0]
    return max(width, font.get_size() * sum(mark > "\u2e7f" for mark in label)) / 72


def clip(label: str, room: int = 34) -> str:
    """A label cut in the middle to fit, since names often differ at their end."""
    label = "".join(mark if mark.isprintable() else " " for mark in label)
    width = sum(1.7 if unicodedata.east_asian_width(mark) in "WF" else 1 for mark in label)
    if width <= room:
        return label
    half = int(len(label) * (room - 1) / width) // 2
    return f"{label[:half]}…{label[-half:]}"
