"""Time and peak memory of a logistic regression on Parquet files, through Dask.

    python -m tests.benchmarks.large [millions of rows ...]

Each fit runs in a process of its own on Dask's local scheduler, and is timed from the files to the result.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

FILE_ROWS = 500_000
NUMBERS = [f"x{j}" for j in range(12)]
LEVELS = list("abcde")
FORMULA = f"y ~ {' + '.join(NUMBERS)} + g"
#: dask-glm holds its matrix in memory, and its default, ADMM, is slow, so each solver runs up to these millions.
PEER_SOLVERS = {"admm": 2, "newton": 10, "lbfgs": 10}


def write(folder, files):
    for number in range(files):
        rng = np.random.default_rng(number)
        x, codes = rng.normal(size=(len(NUMBERS), FILE_ROWS)), rng.integers(len(LEVELS), size=FILE_ROWS)
        eta = np.linspace(-0.5, 0.5, len(NUMBERS)) @ x + 0.2 * codes - 1
        y = (rng.random(FILE_ROWS) < 1 / (1 + np.exp(-eta))).astype(np.int8)
        frame = pd.DataFrame(dict(zip(NUMBERS, x)) | {"g": pd.Categorical.from_codes(codes, LEVELS), "y": y})
        frame.to_parquet(Path(folder) / f"{number:04}.parquet", use_dictionary=["g"], index=False)


def with_glmfit():
    import glmfit

    def fit(data):
        fitted = glmfit.logit(FORMULA, data)
        assert fitted.converged
        return fitted.params[NUMBERS]

    return fit


def with_dask_glm(solver):
    """Given the levels, and with its matrix held in memory, which is its fastest way. It finds no standard errors."""
    from dask_glm import algorithms, families

    def matrix(part):
        dummies = [part.g == level for level in LEVELS[1:]]
        return np.column_stack([part[NUMBERS], *dummies, np.ones(len(part)), part.y])

    def fit(data):
        both = data.map_partitions(matrix, meta=np.zeros((0, len(NUMBERS) + len(LEVELS) + 1))).persist()
        both.compute_chunk_sizes()
        penalty = {"admm": {"lamduh": 0}, "newton": {}, "lbfgs": {"regularizer": None}}[solver]
        found = getattr(algorithms, solver)(both[:, :-1], both[:, -1], family=families.Logistic, **penalty)
        return found[: len(NUMBERS)]

    return fit


def peak_megabytes():
    """On Linux a child's ru_maxrss starts at its parent's, so the kernel's own record is better."""
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure(tool, files):
    import dask.dataframe

    fit = with_glmfit() if tool == "glmfit" else with_dask_glm(tool)
    began = time.perf_counter()
    slopes = fit(dask.dataframe.read_parquet(files, split_row_groups=False))
    print(json.dumps({"seconds": time.perf_counter() - began, "peak": peak_megabytes(), "slopes": list(slopes)}))


def in_subprocess(tool, files):
    command = [sys.executable, "-m", "tests.benchmarks.large", "--measure", tool, *map(str, files)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=300).stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("millions", nargs="*", type=int, default=[2, 10, 25, 50])
    parser.add_argument("--measure", nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(options.measure[0], options.measure[1:])
    table = []
    with tempfile.TemporaryDirectory() as folder:
        write(folder, max(options.millions) * 10**6 // FILE_ROWS)
        for millions in options.millions:
            files = sorted(Path(folder).iterdir())[: millions * 10**6 // FILE_ROWS]
            size = sum(file.stat().st_size for file in files) / 1e9
            for tool in ("glmfit", *(solver for solver, most in PEER_SOLVERS.items() if millions <= most)):
                found = in_subprocess(tool, files)
                print(f"{millions} million rows, {tool}: {found['seconds']:.1f} s", file=sys.stderr)
                if tool == "glmfit":
                    ours = found
                error = np.abs(np.subtract(found["slopes"], ours["slopes"])).max()
                versus = f"{found['seconds'] / ours['seconds']:.1f}× the time; slopes differ by {error:.0e}"
                name, versus = (tool, "") if tool == "glmfit" else (f"dask-glm, {tool}", versus)
                seconds = found["seconds"]
                table.append([f"{millions} million", size, name, seconds, seconds / millions, found["peak"], versus])
    headers = [
        "Rows",
        "Parquet, GB",
        "Fitted by",
        "Seconds",
        "Seconds per million",
        "Peak memory, MB",
        "Against glmfit",
    ]
    print(tabulate(table, headers, tablefmt="github", floatfmt=("", ".1f", "", ".1f", ".2f", ",.0f", "")))


if __name__ == "__main__":
    main()
