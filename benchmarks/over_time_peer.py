"""pySEQTarget's side of over_time.py: one weighted per-protocol fit and its curves, no interval.

It takes a Parquet file and a horizon, and prints its CPU seconds, peak bytes and risk difference.
"""

import sys
import time
from pathlib import Path

import polars as pl
from pySEQTarget import SEQopts, SEQuential

rows = pl.read_parquet(sys.argv[1]).sort("person", "month")
covariates = [name for name in rows.columns if name not in ("person", "month", "pill", "outcome")]
varying = [name for name in covariates if rows.n_unique(["person", name]) > rows.n_unique("person")]
earlier_pills = pl.col("pill").cum_sum().over("person") - pl.col("pill")
horizon = int(sys.argv[2])
fits_horizon = pl.col("month") <= pl.col("month").max() - horizon + 1
rows = rows.with_columns(eligible=((earlier_pills == 0) & fits_horizon).cast(pl.Int64))

start = time.process_time()
trials = SEQuential(
    rows,
    id_col="person",
    time_col="month",
    eligible_col="eligible",
    treatment_col="pill",
    outcome_col="outcome",
    time_varying_cols=varying,
    fixed_cols=[name for name in covariates if name not in varying],
    method="censoring",
    parameters=SEQopts(weighted=True, km_curves=True, followup_max=horizon - 1),
)
trials.expand()
trials.fit()
trials.survival()
seconds = time.process_time() - start
risks = trials.km_data.filter(pl.col("estimate") == "risk")
never, always = risks.filter(pl.col("followup") == pl.col("followup").max()).sort("pill")["pred"]
[peak] = [line for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line]
print(seconds, int(peak.split()[1]) * 1024, always - never)
