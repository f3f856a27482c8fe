"""Performance measures, each with its Monte Carlo error (Morris, White and Crowther, 2019)."""

import numpy as np
import pandas as pd

CELL = ["design", "n", "method"]


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """Return a row of performance measures for each design, sample size and method."""
    cells = rows.groupby(CELL, sort=False)
    return pd.DataFrame(
        [dict(zip(CELL, key, strict=True)) | _measures(cell) for key, cell in cells]
    )


def _measures(cell: pd.DataFrame) -> dict[str, float]:
    """Compute each measure and, as NAME_mcse, its Monte Carlo error. Ratios are taken as logs."""
    rows = cell.dropna(subset="estimate").astype({"estimate": float, "truth": float, "se": float})
    values = np.log(rows[["estimate", "truth"]]) if cell.ratio.any() else rows
    error = values.estimate - values.truth
    covered = (rows.ci_low <= rows.truth) & (rows.truth <= rows.ci_high)
    true_size = abs(values.truth.mean()) or np.nan  # A truth of 0 has no relative bias.
    rmse = np.sqrt((error**2).mean())
    measures = {
        "bias": (error.mean(), error.sem()),
        "relative_bias": (100 * abs(error.mean()) / true_size, 100 * error.sem() / true_size),
        "se": (error.std(), error.std() / np.sqrt(2 * max(len(rows) - 1, 1))),
        "model_se": (rows.se.mean(), rows.se.sem()),
        "rmse": (rmse, (error**2).sem() / (2 * rmse or np.nan)),
        "coverage": _proportion_and_se(covered),
        "coverage_released": _proportion_and_se(covered[~rows.withheld]),
        "withheld": _proportion_and_se(cell.withheld),
    }
    columns: dict[str, float] = {"estimates": len(rows)}
    for name, (value, mcse) in measures.items():
        columns |= {name: value, f"{name}_mcse": mcse}
    return columns


def _proportion_and_se(events: pd.Series) -> tuple[float, float]:
    proportion = events.astype(float).mean()
    return proportion, np.sqrt(proportion * (1 - proportion) / max(len(events), 1))
