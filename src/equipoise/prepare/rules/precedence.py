"""Spellings that SQL groups otherwise than their author does. The parse tree cannot show these."""

import re
from collections.abc import Iterator

from equipoise.prepare.rules.sql import ExpressionError

_QUOTED_OR_COMMENT = re.compile(r"""('[^']*')+|("[^"]*")+|(?<![\w)])--.*|(?s:/\*.*?\*/)""")
_INNERMOST_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_BETWEEN_CLAUSES = re.compile(r"(?i),|\b(?:and|or|not|case|when|then|else|between)\b")
_OPERAND = r"\s*[\w.]+(\s*_)?(\s*::\s*\w+)?\s*"
_POWER = r"(\^|\*\*)"
_BITWISE = r"((?<!\|)\|(?!\|)|&)"
# Each pattern is sought in a clause whose bracketed and quoted parts have become "_".
_PITFALLS = {
    rf"(^|[-+*/%^<>=&|])\s*-{_OPERAND}{_POWER}": (
        "SQL reads -x ^ 2 as (-x) ^ 2. Write -(x ^ 2), or (-x) ^ 2 if that is meant."
    ),
    rf"{_POWER}\s*-?{_OPERAND}{_POWER}": (
        "SQL reads a ^ b ^ c as (a ^ b) ^ c. Write a ^ (b ^ c), or (a ^ b) ^ c if that is meant."
    ),
    rf"^(?=.*{_BITWISE})(?=.*([<>=]|(?i:\b(in|is|i?like)\b)))": (
        "SQL computes & and | before it compares. Join conditions with AND or OR."
    ),
    r"\|.*&": "SQL reads a | b & c as (a | b) & c. Join conditions with AND or OR.",
    r"\w--\w": "-- begins a comment. Write a - (-b), or put a space before a comment.",
    r"(?<![\w.])((19|20)\d\d([-/])\d\d?\3\d\d?|\d\d?([-/])\d\d?\4(19|20)\d\d)(?![\w.])": (
        "A date without quotes is read as arithmetic. Write it as '2020-01-31'."
    ),
}


def refuse_misleading(text: str) -> None:
    for clause in _clauses(text):
        for pattern, message in _PITFALLS.items():
            if re.search(pattern, clause):
                raise ExpressionError(message)


def _clauses(text: str) -> Iterator[str]:
    """Yield each run of operands and operators that no bracket, comma or keyword divides."""
    text = _QUOTED_OR_COMMENT.sub(lambda part: "_" if part[0][0] in "'\"" else " ", text)
    text = " ".join(text.split())
    while inner_parts := _INNERMOST_BRACKETS.findall(text):
        for part in inner_parts:
            yield from _BETWEEN_CLAUSES.split(part)
        text = _INNERMOST_BRACKETS.sub(" _ ", text)
    yield from _BETWEEN_CLAUSES.split(text)
