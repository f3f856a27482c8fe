"""What the report holds."""

from pathlib import Path

from equipoise.study import files

_TABLES = """flow balance products dropped overlap weights distributions subgroups subgroup_balance
    negative_controls effect survival_effects rosenbaum survival at_risk analyses
    table1 events modifiers segments calibration dose_response codes"""
_FIGURES = """balance balance_[2-4] overlap weights distributions effect subgroups survival analyses
    flow modifiers calibration dose_response codes"""


def file_names() -> dict[Path, list[str]]:
    """List the files that a report may write in each folder. Any other file is the user's."""
    return {
        files.TABLES: [f"{name}.csv" for name in _TABLES.split()],
        files.FIGURES: [f"{name}.{kind}" for name in _FIGURES.split() for kind in ("svg", "pdf")],
        files.PLOTS: ["balance.json", "overlap.json", "survival.json"],
    }
