"""Files of format version 1, as the fields of the current version."""

import copy
import math
from collections.abc import Mapping
from typing import Any


def upgraded(old: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 kept all that had needed the rows in one object, under names such as "profile test 3"."""
    fields, stored = copy.deepcopy(dict(old)), dict(old["computed"])
    design, rows = fields["design"], fields["rows"]
    for factor in design["factors"]:
        factor["left_out"] = False
    for expression in (
        *design["outcome"]["expressions"],
        *design["offsets"],
        *(f["expression"] for f in design["factors"]),
    ):
        expression["probe"] = None
    fields["separation"]["faces"] = fields["covariance"]["satterthwaite"] = None
    if fields["covariance"]["kind"] == "cluster":
        fields["covariance"]["kind"] = "CR1"
    # It chose its intervals by the number of rows, and saved only those profiles.
    fields["observations"] = [rows["used"], fields["separation"]["count"]]
    shift = stored.pop("sampling shift", None)
    fields["intercept"] = {"recentred": shift == 0, "sampling_shift": shift or 0.0}
    fields["fitted_by"], fields["facts"] = "Maximum likelihood", []
    fields["details"] = stored.pop("net", None)
    fields["computed"] = _computed(stored, rows["nobs"], rows["nobs"] - fields["rank"])
    return fields


def _computed(stored: Mapping[str, Any], nobs: int, df: int) -> dict[str, Any]:
    def starting(start: str) -> dict[str, Any]:
        return {name.removeprefix(start): value for name, value in stored.items() if name.startswith(start)}

    # Its pseudo-R² took each row for one trial.
    statistics = {name: value for name, value in stored.items() if " " not in name} | {
        "trials": nobs,
        "log_orderings": 0,
    }
    if "pearson_chi2" in statistics and df > 0:
        # It had no test of overdispersion, but flagged a ratio above both 1.5 and four standard errors over 1.
        ratio = statistics["pearson_chi2"] / df
        statistics |= {"weighted_dispersion": ratio, "dispersion_p": float(ratio < max(1.5, 1 + 4 * math.sqrt(2 / df)))}
    tests = [[[[int(j), 1.0]], chi2] for j, chi2 in starting("profile test ").items()]
    limits = []
    for name, pair in starting("profile limits ").items():
        j, level = name.split()
        limits.append([[[[int(j), 1.0]], float(level)], pair])
    for name, (chi2, *pair) in starting("profile of ").items():
        weights, level = name.split(" at ")
        tests.append([_combination(weights), chi2])
        limits.append([[_combination(weights), float(level)], pair])
    return {
        "statistics": statistics,
        "is_binary": starting("binary "),
        "quartiles": starting("five numbers "),
        "level_counts": starting("counts "),
        "term_tests": starting("term tests "),
        "spreads": [[[name, kind], size] for kind in ("sd", "iqr") for name, size in starting(f"{kind} ").items()],
        "profile_tests": tests,
        "joint_tests": [[list(map(_combination, name.split(", "))), p] for name, p in starting("joint test ").items()],
        "profile_limits": limits,
    }


def _combination(text: str) -> list[list[Any]]:
    """From text such as "1:0.5 4:-1"."""
    return [[int(j), float(weight)] for j, weight in (pair.split(":") for pair in text.split())]
