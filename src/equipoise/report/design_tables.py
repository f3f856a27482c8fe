"""The design in tables. None of them needs the outcomes."""

from equipoise.core import Findings
from equipoise.report.blocks import Table
from equipoise.report.digits import figure
from equipoise.report.labels import Labels

_MOST_ACROSS = 6  # arms
_SIGNS = {
    "two": "SMD: standardised mean difference, treated minus control.",
    "arms": "SMD: standardised mean difference. Each figure is that of the least balanced pair.",
    "dose": "The correlation is with the dose. The other figures compare its least alike bands.",
}


def flow(findings: Findings) -> Table:
    arms, labels = findings.verdict.group_labels, Labels(findings)
    treatment = labels.column(findings.spec.data.treatment)
    rows = []
    for step in findings.verdict.flow:
        unknown = f" ({abs(step.unknown):,} in no arm)" if step.unknown else ""
        counts = (f"{count:,}" for count in step.counts.values())
        rows.append(["failed the rule: " * bool(step.rule) + step.label + unknown, *counts])
    rows.append(["effective size", *(f"{findings.group_size('ess', arm):,.0f}" for arm in arms)])
    header = ["Cohort", *(f"{arm} ({treatment} = {value})" for arm, value in arms.items())]
    if findings.verdict.kind.name != "two":
        header[1:] = labels.arms.values()
    if len(arms) > _MOST_ACROSS:
        header, *rows = map(list, zip(header, *rows, strict=True))
    return Table("flow", "From the table to the analysed units", header, rows)


def balance(findings: Findings, most: int | None = None) -> Table:
    """Of every term, or of the `most` that are least balanced."""
    labels, shown, title = Labels(findings), findings.verdict.table, "Balance"
    missing = any(row.missing for row in shown)
    if most and len(shown) > most:
        title = f"Worst {most} of {len(shown)} terms"
        shown = sorted(shown, key=lambda row: -abs(row.after.imbalance))[:most]
    rows = []
    for row in shown:
        ratio = f"{row.after.variance_ratio:.2f}" if row.after.variance_ratio else ""
        cells = [
            f"{row.before.imbalance:z.3f}",
            f"{row.after.imbalance:z.3f}",
            ratio,
            f"{row.after.ks:.3f}",
        ]
        rows.append([labels.term(row.term), *cells, *[f"{row.missing:,}"] * missing])
    limit = findings.spec.balance.max_smd
    return Table(
        "balance",
        "Balance of every term",
        [
            title,
            f"{labels.measure} before",
            f"{labels.measure} after",
            "Variance ratio",
            "KS",
            *["Missing"] * missing,
        ],
        rows,
        f"{_SIGNS[findings.verdict.kind.name]} The variance ratio and the Kolmogorov-Smirnov "
        "distance (KS) are those after adjustment.",
        flagged=frozenset(
            (at, 2) for at, row in enumerate(shown) if abs(row.after.imbalance) > limit
        ),
    )


def codes(findings: Findings) -> Table | None:
    found, labels = findings.verdict.codes, Labels(findings)
    if not (found and found.worst):
        return None
    rows = [
        [f"{labels.column(at.column)}: {at.code}", f"{at.before:z.3f}", f"{at.after:z.3f}"]
        for at in found.worst
    ]
    header = [f"Worst of {found.count:,} codes", "SMD before", "SMD after"]
    note = "A code is not listed if few in an arm hold it. SMDs are over the pooled SD."
    return Table("codes", "The least balanced codes", header, rows, note)


def pair_balance(findings: Findings) -> Table | None:
    labels, table, rows = Labels(findings), findings.verdict.table, []
    for pair in table[0].after.pairs if findings.verdict.kind.name == "arms" else ():
        worst = max(table, key=lambda row: abs(row.after.pairs[pair].smd))
        before = max(abs(row.before.pairs[pair].smd) for row in table)
        figures = (
            before,
            abs(worst.after.pairs[pair].smd),
            max(at.after.pairs[pair].ks for at in table),
        )
        rows.append([labels.contrast(pair), *(f"{at:.3f}" for at in figures)])
    header = ["Pair", "Largest |SMD| before", "Largest |SMD| after", "Largest KS"]
    return Table("pair_balance", "Balance of each pair of arms", header, rows) if rows else None


def subgroup_balance(findings: Findings) -> Table | None:
    labels, parts = Labels(findings), findings.verdicts.subgroups
    rows = [
        [
            labels.subgroup(part.analysis.subgroup),
            f"{part.size:,}",
            f"{part.kept:,}",
            "" if part.max_imbalance is None else f"{part.max_imbalance:.3f}",
            part.verdict,
        ]
        for part in parts
    ]
    header = ["Subgroup", "Units", "Kept", f"Largest |{labels.measure}|", "Verdict"]
    failed = frozenset((at, 4) for at, part in enumerate(parts) if part.verdict != "pass")
    table = Table("subgroup_balance", "Balance inside each subgroup", header, rows, flagged=failed)
    return table if rows else None


def submodels(findings: Findings) -> Table | None:
    rows = [[name, f"{weight:.2f}"] for name, weight in findings.submodel_weights().items()]
    title = "The sub-models' weights in the score"
    return Table("submodels", title, ["Sub-model", "Weight"], rows) if rows else None


def dropped(findings: Findings) -> Table | None:
    labels = Labels(findings)
    rows = [
        [
            labels.term(row.term),
            figure(row.mean_kept),
            figure(row.mean_dropped, row.mean_kept),
            f"{row.smd:+.2f}",
        ]
        for row in findings.verdict.dropped[:15]
    ]
    title = "Where those who were dropped differ most from those who were kept"
    note = "Means, and their difference in SDs of the whole cohort."
    header = ["Term", "Kept", "Dropped", "Difference"]
    return Table("dropped", title, header, rows, note) if rows else None
