"""Timing, memory and Markdown output for the benchmarks."""

import gc
import time
import tracemalloc
import warnings

from tabulate import tabulate


def timed(call, budget=2.0, least=3):
    """The median seconds of repeated calls after one to warm up, and the result. A slow call runs once more."""
    with warnings.catch_warnings(action="ignore"):
        gc.collect()
        times = []
        while len(times) < 2 or (sum(times) < budget and len(times) < 200) or (len(times) <= least and times[0] < 1):
            began = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - began)
            if times[0] > 8:
                return times[0], result
    later = sorted(times[1:])
    return later[len(later) // 2], result


def peak_bytes(call):
    """The most extra memory that the call holds at once."""
    with warnings.catch_warnings(action="ignore"):
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


def ms(seconds):
    return "" if seconds is None else f"{seconds * 1e3:,.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


def show(rows, header):
    print(tabulate(rows, header, "github", disable_numparse=True) + "\n", flush=True)
