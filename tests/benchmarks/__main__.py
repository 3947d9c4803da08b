"""The figures of docs/performance.md: python -m tests.benchmarks [part ...]"""

import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from tests.benchmarks import calls, fits, workloads

PACKAGES = "numpy scipy pandas statsmodels glum pyfixest rustystats firthmodels scikit-learn marginaleffects"


def chart(ratios):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(6.4, 2.8), layout="constrained")
    labels = [
        f"{work.name} ({work.rows:,} rows)" + (f", over {work.versus}" if work.versus else "")
        for work in workloads.LOGIT
    ]
    axes.bar_label(axes.barh(labels, list(ratios.values()), color="#2a6f97"), fmt=" %.1f×")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set(xlabel="The fastest peer's time over glmfit's", xlim=(0, 1.15 * max(ratios.values())))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(Path(__file__).parents[2] / "docs" / "images" / "speed.png", dpi=150)


PARTS = {
    "logit": lambda: chart(fits.compare(workloads.LOGIT)),
    "families": lambda: fits.compare(workloads.FAMILIES),
    "models": lambda: fits.compare(workloads.MODELS),
    "goals": calls.goals,
    "shapes": calls.shapes,
    "calls": calls.calls,
}

if __name__ == "__main__":
    if slow := [name for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE") if name in os.environ]:
        print(f"Note: {' and '.join(slow)} slow NumPy down for every package. Unset them for this command.")
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES.split())
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores; {versions}\n")
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
