"""Whole fits beside the peers: from a formula and a pandas frame to coefficients, errors and the verdict."""

import warnings

from tests.benchmarks import peers
from tests.benchmarks.timing import ms, peak_bytes, show, timed


def passes(work, frame):
    """The passes over all the rows (and how many formed the curvature), and the seconds of a bare one."""
    with warnings.catch_warnings(action="ignore"):
        fit = peers.fit(work, frame)
    history, maximum = fit.history, fit._model.maximum
    bare = timed(lambda: maximum.likelihood(maximum.solution.coef, False), 0.3)[0]
    return f"{history.evaluations.iloc[-1]} ({history.formed_curvature.sum()})", bare


def compare(workloads, with_peers=True):
    """Print one row for each workload, and return {name: ratio}."""
    rows, ratios = [], {}
    for work in workloads:
        frame = work.frame()
        call = peers.ours(work, frame)
        seconds, (value, error) = timed(call)
        found, gap = {}, 0.0
        for name, peer in (peers.PEERS | {"scikit-learn": peers.sklearn}).items() if with_peers else ():
            if (theirs := peer(work, frame)) is not None:
                found[name], answer = timed(theirs)
                gap = max(gap, abs(answer[0] - value) / error, abs((answer[1] or error) / error - 1))
        yardstick = found.pop("scikit-learn", None)
        best = work.versus or min(found, key=found.get, default=None)
        ratios[work.name] = found.get(best, seconds) / seconds
        count, bare = passes(work, frame)
        memory = peak_bytes(call) / (8 * frame.size)
        others = ", ".join(f"{name} {ms(time)}" for name, time in sorted(found.items(), key=lambda pair: pair[1]))
        rows.append(
            [
                work.name,
                f"{work.rows:,}",
                ms(seconds),
                others,
                ms(yardstick),
                f"**{ratios[work.name]:.1f}×**" + (f" {work.versus}" if work.versus else ""),
                f"{work.target:g}×",
                count,
                ms(bare),
                f"{memory:.2f}×",
                f"{gap:.0e}",
            ]
        )
    header = ["Workload", "Rows", "glmfit, ms", "Peers, ms", "scikit-learn, ms", "Ratio", "Target"]
    show(rows, [*header, "Passes", "Bare pass, ms", "Memory", "Gap"])
    return ratios
