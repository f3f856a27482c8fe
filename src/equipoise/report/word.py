"""Blocks as a Word document that an author can edit: real styles, tables and captions."""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH, WD_COLOR_INDEX
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Length, Mm, Pt, RGBColor

from equipoise.report.blocks import Block, Definitions, Heading, Items, Picture, Table, Text

_WIDTH, _TALLEST = 6.5, 8.0  # inches that fit on A4 and on Letter, the second with a caption
_CELL, _NOTE = "Table Text", "Table Note"
_LETTER = 0.062  # the mean width of a character in a table, in inches
_MOST_KEPT_TOGETHER = 25  # rows
_ON_A_NEW_PAGE = ("Tables", "Figures", "Supplement")
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def document(title: str, blocks: Iterable[Block], images: Mapping[str, bytes]) -> bytes:
    made = _blank(_text(title))
    for block in blocks:
        match block:
            case Heading(text, level):
                heading = made.add_heading(_text(text), level)
                heading.paragraph_format.page_break_before = text in _ON_A_NEW_PAGE
            case Text(text, style):
                run = made.add_paragraph().add_run(_text(text))
                run.font.highlight_color = WD_COLOR_INDEX.YELLOW if style == "prompt" else None
            case Items(items):
                for item in items:
                    made.add_paragraph(_text(item), "List Bullet")
            case Definitions(entries):
                for name, meaning in entries:
                    made.add_paragraph(_text(f"{name}: {meaning}"), _NOTE)
            case Picture():
                _picture(made, block, images[block.name])
            case Table():
                _table(made, block)
    output = io.BytesIO()
    made.save(output)
    with ZipFile(output, "a") as archive:
        archive.comment = _seal(archive)
    return output.getvalue()


def untouched(path: Path) -> bool:
    """Whether `document` wrote this file, and no program has saved it since."""
    if not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return archive.comment == _seal(archive)


def _seal(archive: ZipFile) -> bytes:
    return f"equipoise {sum(part.CRC for part in archive.infolist()):x}".encode()


def _text(text: str) -> str:
    return _NOT_XML.sub(" ", text)


def _element(tag: str, **attributes: str) -> Any:
    return OxmlElement(f"w:{tag}", {qn(f"w:{key}"): value for key, value in attributes.items()})


def _blank(title: str) -> Any:
    made = docx.Document()
    page, styles = made.sections[0], made.styles
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = Length((Mm(210) - Inches(_WIDTH)) // 2)
    about = made.core_properties
    about.title, about.author, about.comments = title[:255], "", ""
    for name in (_CELL, _NOTE):
        styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
    # Each style's size, and the space before and after it, in points.
    looks = {
        "Normal": (11, 0, 8), "Title": (18, 0, 12), "Heading 1": (14, 16, 4),
        "Heading 2": (11.5, 10, 3), "Caption": (10, 12, 4), _CELL: (8.5, 1.5, 1.5),
        _NOTE: (8.5, 3, 8),
    }  # fmt: skip
    for name, (size, before, after) in looks.items():
        font, spacing = styles[name].font, styles[name].paragraph_format
        # The template's theme fonts would win over a font that is named.
        for themed in styles[name].element.xpath(".//w:rFonts | .//w:pBdr"):
            themed.getparent().remove(themed)
        font.name, font.size, font.color.rgb = "Times New Roman", Pt(size), RGBColor(0, 0, 0)
        spacing.space_before, spacing.space_after = Pt(before), Pt(after)
        spacing.line_spacing = 1.15 if name == "Normal" else 1
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(_element("fldSimple", instr="PAGE"))
    made.add_heading(title, 0)
    return made


def _picture(made: Any, picture: Picture, image: bytes) -> None:
    paragraph = made.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    shape = paragraph.add_run().add_picture(io.BytesIO(image))
    shrink = min(1, _WIDTH / shape.width.inches, _TALLEST / shape.height.inches)
    shape.width, shape.height = int(shape.width * shrink), int(shape.height * shrink)
    shape._inline.docPr.set("descr", _text(picture.title))
    caption = made.add_paragraph(_text(f"{picture.title}. "), "Caption")
    caption.add_run(_text(picture.note)).bold = False
    caption.paragraph_format.space_before, caption.paragraph_format.space_after = Pt(0), Pt(18)


def _table(made: Any, table: Table) -> None:
    """With rules above, below and under the header only, as journals have it."""
    if table.title:
        made.add_paragraph(_text(table.title), "Caption").paragraph_format.keep_with_next = True
    over = [title if at == 0 else "" for title, count in table.spans for at in range(count)]
    head = [over, table.header] if over else [table.header]
    lines, widths = [*head, *table.rows], _widths(table)
    grid = made.add_table(0, len(widths))
    grid.autofit = False
    for column, width in zip(grid.columns, widths, strict=True):
        column.width = Inches(width)
    style, prose = made.styles[_CELL].style_id, table.text_columns == len(widths)
    for number, line in enumerate(lines):
        row, at = grid.add_row(), number - len(head)
        row._tr.get_or_add_trPr().extend(map(_element, ["cantSplit", *["tblHeader"] * (at < 0)]))
        last, cells = number == len(lines) - 1, row.cells
        for place, (cell, text) in enumerate(zip(cells, line, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style  # by its id, since a search by name takes a millisecond
            if text:  # an empty run would survive a merge as an empty line
                paragraph.add_run(_text(text)).bold = at < 0 or (at, place) in table.flagged or None
            shape = paragraph.paragraph_format
            shape.alignment = None if place < table.text_columns else WD_ALIGN_PARAGRAPH.CENTER
            shape.left_indent = Inches(0.14) if not place and at in table.indented else None
            short = len(lines) <= _MOST_KEPT_TOGETHER
            shape.keep_with_next = (bool(table.note) if last else short or at < 0) or None
            rules = ["top"] * (number == 0) + ["bottom"] * (at == -1 or last or prose)
            if rules:
                borders = _element("tcBorders")
                borders.extend(_element(side, val="single", sz="4") for side in rules)
                cell._tc.get_or_add_tcPr().append(borders)
        first = 0
        for _, count in table.spans if number == 0 else ():
            if count > 1:
                cells[first].merge(cells[first + count - 1])
            first += count
    made.add_paragraph(_text(table.note), _NOTE)


def _widths(table: Table) -> list[float]:
    """Every column gets room for its longest word, and what is left goes where text would wrap."""
    columns = list(zip(table.header, *table.rows, strict=True))

    def longest(cells: Iterable[str], mark: str, most: int) -> float:
        pieces = (len(piece) for cell in cells for piece in re.split(mark, cell))
        return 0.18 + _LETTER * min(max(pieces), most)

    least = [longest(cells, r"\s", 16) for cells in columns]
    wanted = [
        max(longest(cells[:1], r"\n", 16), longest(cells[1:] or cells, r"\n", 60))
        for cells in columns
    ]
    # A figure is not broken while text can give way.
    figures = [
        max(own, longest(cells[1:], r"\n", 26))
        if at >= table.text_columns
        else max(own, min(wanted[at], 1.3))
        for at, (own, cells) in enumerate(zip(least, columns, strict=True))
    ]
    base = figures if sum(figures) <= _WIDTH else least
    if sum(wanted) <= _WIDTH or sum(base) >= _WIDTH:
        chosen = wanted if sum(wanted) <= _WIDTH else base
        return [width * _WIDTH / sum(chosen) for width in chosen]
    share = (_WIDTH - sum(base)) / (sum(wanted) - sum(base))
    return [low + share * (high - low) for low, high in zip(base, wanted, strict=True)]
