"""The evidence of docs/validation.md: python -m tests.validation"""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.benchmarks.timing import show
from tests.validation import clusters, coverage, reference

REPLICATIONS = 2_000

if __name__ == "__main__":
    os.environ["GLMFIT_THREADS"] = "1"
    found = sorted(reference.digits().items())
    rows = [[name, *("" if value != value else f"{value:.1f}" for value in values)] for name, values in found]
    show(rows, ["Data set", "Coefficients", "Standard errors", "Deviance or log-likelihood"])
    with ProcessPoolExecutor() as pool:
        shares = pool.map(partial(coverage.simulate, replications=REPLICATIONS), range(len(coverage.DESIGNS)))
        rows = [
            [d.data, d.method, *(f"{100 * share:.1f}" for share in row)] for d, row in zip(coverage.DESIGNS, shares)
        ]
        sizes = list(pool.map(partial(clusters.simulate, replications=REPLICATIONS), range(len(clusters.DESIGNS))))
    show(list(map(clusters.row, clusters.DESIGNS, sizes)), clusters.HEADER)
    show(rows, ["Design", "Method", "Separated, %", "Coverage, %", "Size, %"])
