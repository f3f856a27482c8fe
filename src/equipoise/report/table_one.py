"""Table 1: the arms' characteristics before and after the design, as journals print them."""

import math
from itertools import groupby

from equipoise.core import Findings
from equipoise.core.terms import MISSING
from equipoise.core.verdict import Comparison, TermBalance
from equipoise.errors import listing
from equipoise.numerics.arrays import as_date
from equipoise.report.blocks import Table
from equipoise.report.digits import figure
from equipoise.report.labels import Labels

_SIDE_BY_SIDE, _MOST_ARMS = 2, 4  # that fit a page with before and after, and with one of them
_HIDDEN = "–"
_MEASURES = {
    "two": "SMD: standardised mean difference.",
    "arms": "SMD: standardised mean difference, the largest of any pair of arms.",
    "dose": "The columns are bands of the dose, and the correlation is with the dose itself.",
}

# Before or after, and the arms shown for it.
_Part = tuple[str, list[str]]


def table_one(findings: Findings) -> list[Table]:
    """In several parts, if there are many arms."""
    arms = list(findings.verdict.group_labels)
    if len(arms) <= _SIDE_BY_SIDE:
        return [_table(findings, [("before", arms), ("after", arms)], "")]
    size = math.ceil(len(arms) / math.ceil(len(arms) / _MOST_ARMS))
    runs = [arms[first : first + size] for first in range(0, len(arms), size)]
    parts = [(when, run) for when in ("before", "after") for run in runs]
    return [_table(findings, [part], ", continued" * (part is not parts[0])) for part in parts]


def _table(findings: Findings, parts: list[_Part], continued: str) -> Table:
    labels, limit = Labels(findings), findings.spec.balance.max_smd
    rows: list[list[str]] = []
    indented, flagged, fewest = set(), set(), findings.spec.report.min_cell

    def add(name: str, row: TermBalance | None, indent: bool = False) -> None:
        cells = [name]
        for when, arms in parts:
            found = row and getattr(row, when)
            dated = bool(row and labels.dated(row.term))
            cells += [_cell(row, found, arm, dated) if row and found else "" for arm in arms]
            cells.append(f"{found.imbalance:z.3f}" if found else "")
            if found and when == "after" and abs(found.imbalance) > limit:
                flagged.add((len(rows), len(cells) - 1))
        indented.update([len(rows)] * indent)
        rows.append(cells)

    plain = [row for row in findings.verdict.table if not row.extra]
    for column, together in groupby(plain, key=lambda row: row.factors[0].column):
        name, own = labels.column(column), list(together)
        indicator = own.pop() if own[-1].factors[0].level == MISSING else None
        if len(own) == 1:
            level = own[0].factors[0].level or own[0].higher
            add(f"{name}{f': {level}' if level else ''}, {_summary(own[0])}", own[0])
        else:
            add(f"{name}, n (%)", None)
            for row in own:
                add(str(row.factors[0].level), row, indent=True)
        if indicator:
            add("Missing, n (%)", indicator, indent=True)
        elif own and any(count != 0 for count in own[0].before.missing.values()):
            add("Missing, n", None, indent=True)
            rows[-1][1:] = [
                _missing(getattr(own[0], when), arm, fewest)
                for when, arms in parts
                for arm in (*arms, "")
            ]

    def size(when: str, arm: str) -> str:
        kept, effective = findings.group_size("n_kept", arm), findings.group_size("ess", arm)
        if when == "before":
            return f"n = {findings.group_size('n', arm):,}"
        return f"n = {kept:,}" + f"\nESS = {effective:,.0f}" * (effective < kept * (1 - 1e-9))

    header = ["Characteristic"]
    for when, arms in parts:
        header += [*(f"{labels.arms[arm]}\n{size(when, arm)}" for arm in arms), labels.measure]
    how = "matching" if findings.spec.matches else "weighting"
    return Table(
        "table1",
        f"Characteristics before and after {how}{continued}",
        header,
        rows,
        _note(findings, header, rows),
        spans=[("", 1), *((f"{when.capitalize()} {how}", len(arms) + 1) for when, arms in parts)],
        indented=frozenset(indented),
        flagged=frozenset(flagged),
    )


def _summary(row: TermBalance) -> str:
    return "n (%)" if row.binary else "median [IQR]" if _by_median(row) else "mean (SD)"


def _by_median(row: TermBalance) -> bool:
    """Quartiles say nothing of a column in which three quarters share one value."""
    return bool(row.after.quartiles) and any(
        low < high for low, _, high in row.before.quartiles.values()
    )


def _cell(row: TermBalance, found: Comparison, arm: str, dated: bool) -> str:
    mean, sd = found.means[arm], found.sds[arm]
    if math.isnan(mean):
        return _HIDDEN
    if row.binary:
        count = found.counts.get(arm)
        return f"{mean:z.1%}" if count is None else f"{count:,} ({mean:z.1%})"
    if dated and _by_median(row) and arm in found.quartiles:
        return "{1} [{0}, {2}]".format(*map(as_date, found.quartiles[arm]))
    if dated:
        return f"{as_date(mean)} ({sd:,.0f} days)"
    if _by_median(row) and arm in found.quartiles:
        widest = max(high - low for low, _, high in row.before.quartiles.values())
        every = [at for own in (row.before, row.after) for q in own.quartiles.values() for at in q]
        low, middle, high = (_as_rounded(at, every, widest) for at in found.quartiles[arm])
        return f"{middle} [{low}, {high}]"
    like = 3 * max(sd, *row.before.sds.values())
    return f"{figure(mean, like, 3)} ({figure(sd, like, 3)})"


def _as_rounded(value: float, every: list[float], spread: float) -> str:
    """With no more decimals than any of `every` has."""
    most = len(figure(value, spread or value, 3).partition(".")[2])
    needed = (n for n in range(most) if all(abs(round(at, n) - at) < 1e-9 for at in every))
    return f"{value:z,.{next(needed, most)}f}" if abs(value) < 1e12 else f"{value:.3e}"


def _missing(found: Comparison, arm: str, fewest: int) -> str:
    if arm not in found.missing:
        return _HIDDEN if arm else ""
    return f"<{fewest}" if found.missing[arm] is None else f"{found.missing[arm]:,}"


def _note(findings: Findings, header: list[str], rows: list[list[str]]) -> str:
    labels, spec, cells = Labels(findings), findings.spec, [at for row in rows for at in row[1:]]
    lacking = {row.factors[0].column: row.missing for row in findings.verdict.table if row.missing}
    dropped = listing((f"{labels.column(name)} in {n:,}" for name, n in lacking.items()), 12)
    sentences = [
        _MEASURES[findings.verdict.kind.name],
        "ESS: effective sample size." * any("ESS" in title for title in header),
        "IQR: from the first to the third quartile." * any("IQR" in row[0] for row in rows),
        "A share has no count where units are weighted, or where it is rounded for privacy."
        * any(cell.endswith("%") for cell in cells),
        f"{_HIDDEN}: not shown, since fewer than {spec.report.min_cell} people would show in it."
        * (_HIDDEN in cells),
        f"{labels.measure}s include the values that were filled in; the other figures do not."
        * bool(lacking and spec.data.missing != "drop"),
        f"Rows that were left out lacked {dropped}."
        * bool(lacking and spec.data.missing == "drop"),
        "All figures use the sampling weights." * bool(spec.data.weights),
    ]
    return " ".join(filter(None, sentences))
