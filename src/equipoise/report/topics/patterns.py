"""The patterns that the search found in the treatment and in the outcome."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from equipoise.core import Findings
from equipoise.report.blocks import Rows, Table
from equipoise.report.labels import Labels
from equipoise.report.study import Study


class _Row(NamedTuple):
    pattern: str
    found_in: str
    before: float | None = None  # Only the treatment's patterns have a balance.
    after: float | None = None


def table(findings: Findings) -> Table | None:
    lines = [
        [pattern, found_in, *("" if figure is None else f"{figure:z.2f}" for figure in balance)]
        for pattern, found_in, *balance in _rows(findings, Labels(findings).column)
    ]
    if not lines:
        return None
    measure = findings.verdict.kind.words.imbalance
    header = ["Pattern", "Found in", f"{measure} before", f"{measure} after"]
    note = "The verdict judges those found in the treatment. All join a flexible outcome model."
    return Table("Patterns that the search found", header, lines, note, text_columns=2)


def rows(study: Study) -> Rows:
    return [row._asdict() for row in _rows(study.findings, label=str)]


def _rows(findings: Findings, label: Callable[[str], str]) -> Iterator[_Row]:
    for balance in findings.verdict.patterns:
        yield _Row(balance.phrase.text(label), "treatment", balance.before, balance.after)
    if main := findings.estimates.main:
        yield from (_Row(phrase.text(label), "outcome") for phrase in main.patterns)
