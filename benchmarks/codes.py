"""100,000 people by 10,000 codes: the whole analysis, beside R's `cv.glmnet` for the score alone.

uv run python benchmarks/codes.py [RSCRIPT]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import equipoise

GLMNET = """suppressMessages(library(glmnet)); d <- read.table(commandArgs(TRUE)[1])
t <- scan(commandArgs(TRUE)[2], quiet = TRUE); x <- Matrix::sparseMatrix(d$V1, d$V2, x = 1)
cat(system.time(cv.glmnet(x, t, family = "binomial", nfolds = 5, nlambda = 20))[["elapsed"]])"""


def claims(n=100_000, codes=10_000, seed=0):
    """The sicker hold more codes. Sixty of them confound, and the effect is 1."""
    rng = np.random.default_rng(seed)
    rates = 0.25 / np.arange(2, codes + 2) ** 0.55
    people = np.repeat(np.arange(n), rng.poisson(rates.sum() * rng.gamma(6, 1 / 6, n)))
    drawn = rng.choice(codes, len(people), p=rates / rates.sum())
    held = sparse.csr_array((np.ones(len(people), dtype=bool), (people, drawn)), shape=(n, codes))
    age, effects = rng.normal(60, 10, n), np.zeros(codes)
    effects[rng.choice(300, 60, replace=False)] = rng.uniform(0.2, 0.9, 60)
    risk = held @ effects + (age - 60) / 30
    t = 1 * (rng.logistic(size=n) < risk - risk.mean() - 0.9)
    names = np.array([f"C{code}" for code in range(codes)], dtype=object)
    listed = [";".join(own) for own in np.split(names[held.indices], held.indptr[1:-1])]
    return pd.DataFrame(
        {"age": age, "dx": listed, "t": t, "y": t + 1.5 * risk + rng.normal(size=n)}
    ), held


if __name__ == "__main__":
    rows, held = claims()
    data = {"treatment": "t", "outcome": "y", "covariates": ["age"], "codes": ["dx"]}
    equipoise.analyze(claims(5_000, 500)[0], {"data": data})  # imports, and loads the kernels
    for method in ("flexible", "nearest"):
        start = time.perf_counter()
        found = equipoise.analyze(rows, {"method": method, "data": data}).metrics
        figures = "{codes:,} codes, {estimate:.3f} (SE {se:.3f}), unadjusted {naive:.2f}".format(
            **found
        )
        print(f"{method}: {time.perf_counter() - start:.1f} s; {figures}", flush=True)
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "x"), Path(folder, "t")
            np.savetxt(paths[0], np.column_stack(held.nonzero()) + 1, "%d")
            np.savetxt(paths[1], rows.t, "%d")
            print(
                "cv.glmnet:",
                subprocess.check_output([sys.argv[1], "-e", GLMNET, *paths], text=True),
                "s",
            )
