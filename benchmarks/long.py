"""Ten million rows by 100 covariates (8 GB) through the commands, within a budget of 6 GB.

uv run python benchmarks/long.py [TABLE.parquet]

It needs 60 GB of disk. The memory is that of all the command's processes together.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tables import write_long

ROWS, WIDTH = 10_000_000, 100


def measure(title, *command, cwd):
    start, peak, variables = time.perf_counter(), 0, os.environ | {"EQUIPOISE_MEMORY": "6GB"}
    with tempfile.TemporaryFile("w+") as printed:
        process = psutil.Popen(command, cwd=cwd, env=variables, stdout=printed, stderr=printed)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = process, *process.children(recursive=True)
                peak = max(peak, sum(one.memory_info().rss for one in family))
            time.sleep(0.1)
        printed.seek(0)
        if process.returncode:
            sys.exit(printed.read())
        effect = next((line.strip() for line in printed if line.startswith("ATT")), "")
    seconds = time.perf_counter() - start
    print(f"| {title} | {seconds:.0f} | {peak / 1e9:.1f} | {effect} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        data = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/table.parquet").absolute()
        if not data.exists():
            writer = multiprocessing.Process(target=write_long, args=(data, ROWS, WIDTH))
            writer.start()
            writer.join()
        (study := Path(folder, "study")).mkdir()
        covariates = ",".join(f"x{at}" for at in range(WIDTH))
        roles = "--treatment", "t", "--outcome", "y", "--covariates", covariates
        print("| command | seconds | peak GB | effect |\n|---|--:|--:|---|")
        measure("`init`", "equipoise", "init", ".", "--data", data, *roles, cwd=study)
        measure("`run`, the default", "equipoise", "run", cwd=study)
        classical = ["-S", "method=nearest", "-S", "estimate.outcome_model=linear"]
        measure("`run -S method=nearest`", "equipoise", "run", *classical, cwd=study)
