"""The parts of a report, whether it goes to a page, a document or the terminal. Text is plain."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    spans: list[tuple[str, int]] = field(default_factory=list)  # titles over runs of columns
    text_columns: int = 1  # the rest hold figures
    indented: frozenset[int] = frozenset()  # rows
    flagged: frozenset[tuple[int, int]] = frozenset()  # cells, by row and column


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    note: str


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""  # answer, warning, or prompt for what the author must write


@dataclass(frozen=True)
class Items:
    items: list[str]


@dataclass(frozen=True)
class Definitions:
    entries: list[tuple[str, str]]
    small: bool = False


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


Block = Table | Picture | Text | Items | Definitions | Heading


def section(title: str, *parts: Block | str | None, level: int = 1) -> list[Block]:
    """Nothing, if no part has anything in it."""
    blocks = [Text(part) if isinstance(part, str) else part for part in parts if part]
    filled = [block for block in blocks if all(list(vars(block).values())[:1])]
    return [Heading(title, level), *filled] if filled else []
