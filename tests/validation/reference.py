"""The stored values from R, each paired with glmfit's."""

import json
import warnings

import numpy as np
import pandas as pd

import glmfit
from tests.support import DATA, dataset

CASES = [json.loads(line) for line in (DATA / "r_values.jsonl").read_text().splitlines()]


def comparisons(case):
    """Yield (what, ours, R's, relative tolerance); the tolerance is None where they must be equal."""
    scope = {"glmfit": glmfit, "np": np, "data": dataset(case["data"])}
    with warnings.catch_warnings(action="ignore", category=glmfit.SeparationWarning):
        scope["fit"] = eval(case["fit"], scope)
    for check in case["checks"]:
        call, ours = check["get"], eval(check["get"], scope)
        if "equals" in check:
            yield call, ours, check["equals"], None
        elif "rows" in check:
            for wanted in check["rows"]:
                row = _row(ours.to_frame(), {k: v for k, v in wanted.items() if isinstance(v, str)})
                yield from (
                    (f"{call} {k}", row[k], v, check["rtol"]) for k, v in wanted.items() if not isinstance(v, str)
                )
        elif isinstance(check["want"], dict):
            yield from ((call, ours[name], value, check["rtol"]) for name, value in check["want"].items())
        else:
            yield call, ours, check["want"], check["rtol"]


def _row(frame, keys):
    for name, text in keys.items():
        column = frame[name]
        frame = frame[column == float(text) if pd.api.types.is_numeric_dtype(column) else column.astype(str) == text]
    (row,) = frame.to_dict("records")
    return row


def digits():
    """For each data set, the fewest digits of agreement in coefficients, standard errors and deviances."""
    groups = {"fit.params": 0, "fit.coefficients() estimate": 0, "fit.bse": 1, "fit.coefficients() std_error": 1}
    groups |= {"fit.deviance": 2, "fit.llf": 2}
    found = {}
    for case in CASES:
        for call, ours, theirs, _ in comparisons(case):
            if call in groups and theirs:
                fewest = found.setdefault(case["data"], [np.nan] * 3)
                agreement = -np.log10(max(abs(ours / theirs - 1), 1e-11))
                fewest[groups[call]] = np.fmin(fewest[groups[call]], agreement)
    return found
