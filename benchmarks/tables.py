"""The table that the benchmarks share: ten covariates, about 30% treated, an effect of 1."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

COVARIATES = [f"x{at}" for at in range(10)]
ROLES = {"treatment": "t", "outcome": "y", "covariates": COVARIATES}


def table(n, shape="usual", width=10):
    """`tied` has 32 distinct scores; in `apart` the arms barely overlap; `timed` has follow-up;
    and `incomplete` lacks a fifth of three covariates. Those past the tenth confound nothing."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(10, n))
    x[7:] = x[7:] > 0
    if shape == "tied":
        x[:5] = x[:5] > 0
        x[5:] = x[:5] + x[[1, 2, 3, 4, 0]]
    signal = np.linspace(0.4, -0.3, 10) @ x * (12 if shape == "apart" else 1)
    t = rng.logistic(size=n) < signal - np.quantile(signal, 0.7 if shape == "apart" else 0.5) - 0.9
    y = x.sum(axis=0) + t + rng.normal(size=n)
    rows = pd.DataFrame({**dict(zip(COVARIATES, x, strict=True)), "t": t.astype(int), "y": y})
    if width > 10:
        idle = rng.normal(size=(width - 10, n))
        idle[::2] = idle[::2] > 0.8
        rows = rows.join(pd.DataFrame({f"x{at}": own for at, own in enumerate(idle, 10)}))
    if shape == "grouped":
        return rows.assign(
            g=rng.integers(4, size=n),
            c=rng.integers(n // 20, size=n),
            w=rng.uniform(1, 3, n),
            z=rng.normal(x[0]),
        )
    if shape == "timed":
        return rows.assign(time=rng.exponential(np.exp(y / 9)), y=rng.random(n) < 0.6)
    if shape == "arms":
        return rows.assign(t=rows.t + (~t & (rng.logistic(size=n) < x[1] / 2)) * 2)
    if shape == "dose":
        return rows.assign(t=signal / 2 + rng.normal(size=n))
    if shape == "outcomes":
        return rows.assign(**{f"y{at}": rng.normal(y) for at in range(9)})
    if shape == "incomplete":
        return rows.mask((rng.random(rows.shape) < 0.2) & rows.columns.isin(["x0", "x4", "x8"]))
    return rows


def write_long(path, n, width):
    """To Parquet, a part at a time. All covariates are continuous, and the first 20 confound."""
    rng, writer = np.random.default_rng(0), None
    for start in range(0, n, 250_000):
        x = rng.normal(size=(width, min(250_000, n - start)))
        signal = np.linspace(1, -0.5, len(x[:20])) @ x[:20] / np.sqrt(len(x[:20]))
        t = rng.logistic(size=len(signal)) < 1.2 * signal - 0.9
        y = 2 * signal + t + rng.normal(size=len(t))
        part = pa.table({**{f"x{at}": own for at, own in enumerate(x)}, "t": t * 1, "y": y})
        writer = writer or pq.ParquetWriter(path, part.schema, use_dictionary=False)
        writer.write_table(part)
    writer.close()
