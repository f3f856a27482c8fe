"""A cold `dvc repro` of matching on a Parquet file, at one and ten million rows.

uv run python benchmarks/scale.py [SHAPE...]
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import COVARIATES, table


def write(path, n, shape):
    table(n, shape).to_parquet(path)


def measure(n, shape):
    with tempfile.TemporaryDirectory() as folder:
        data, study = Path(folder, "table.parquet"), Path(folder, "study")
        # In another process, whose memory the stages do not inherit.
        writer = multiprocessing.Process(target=write, args=(data, n, shape))
        writer.start()
        writer.join()
        roles = ["--treatment", "t", "--outcome", "y", "--covariates", ",".join(COVARIATES)]
        settings = ["-S", "method=nearest", "-S", "balance.override=a benchmark"]
        settings += ["-S", "estimate.outcome_model=linear"]
        subprocess.run(
            ["equipoise", "init", study, "--data", data, *roles, *settings],
            check=True,
            capture_output=True,
        )
        start = time.perf_counter()
        with subprocess.Popen(["dvc", "repro"], cwd=study, stdout=subprocess.DEVNULL) as repro:
            _, status, usage = os.wait4(repro.pid, 0)
        if status:
            sys.exit("dvc repro failed")
        return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 2**20:.1f} GB"


if __name__ == "__main__":
    print("| scores | 1,000,000 rows | 10,000,000 rows |\n|---|--:|--:|")
    for shape in sys.argv[1:] or ("usual", "tied", "apart"):
        print(
            f"| {shape} | {measure(1_000_000, shape)} | {measure(10_000_000, shape)} |", flush=True
        )
