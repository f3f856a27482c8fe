"""The default beside DoubleML with LightGBM, each for the ATT in five folds, on one thread.

uv venv /tmp/peer && uv pip install --python /tmp/peer/bin/python doubleml lightgbm
uv run python benchmarks/against_doubleml.py /tmp/peer/bin/python
"""

import os
import subprocess
import sys
import time

from tables import COVARIATES, ROLES, table


def theirs(rows):
    from doubleml import DoubleMLData, DoubleMLIRM
    from lightgbm import LGBMClassifier, LGBMRegressor

    learners = (kind(n_jobs=1, verbose=-1) for kind in (LGBMRegressor, LGBMClassifier))
    fit = DoubleMLIRM(DoubleMLData(rows, "y", "t", COVARIATES), *learners, score="ATTE").fit()
    return fit.coef[0], fit.se[0]


def ours(rows):
    import equipoise

    found = equipoise.analyze(rows, {"data": ROLES}).metrics
    return found["estimate"], found["se"]


if __name__ == "__main__":
    if sys.argv[1] in ("ours", "theirs"):
        work, rows = globals()[sys.argv[1]], table(1_000_000)
        work(rows[:5_000])  # imports, and loads the kernels
        start = time.perf_counter()
        estimate, se = work(rows)
        print(f"{sys.argv[1]}: {time.perf_counter() - start:.1f} s, {estimate:.4f} (SE {se:.4f})")
    else:
        one = dict.fromkeys(("EQUIPOISE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        for python, who in ((sys.executable, "ours"), (sys.argv[1], "theirs")):
            subprocess.run([python, __file__, who], env=os.environ | one, check=True)
