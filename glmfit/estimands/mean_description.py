"""A paper's first table of imputed data: the mean of each imputation's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glmfit.covariance.rubin import scaled_deviations
from glmfit.errors import holding_warnings
from glmfit.estimands.description import Described, Description, Group, describe
from glmfit.estimands.pooling import require_same_rows
from glmfit.formula.completed import completed_frames
from glmfit.inference.pooling import mean_counts


def mean_description(data: Any, variables: Any, by: Any, summary: Any, per_row: Mapping[str, Any]) -> Description:
    frame, *others = completed_frames(data)
    first = describe(frame, variables, by, summary, per_row)
    # The first chooses each variable's summary for all, and gives any warning.
    chosen = {one.name: one.summary for one in first.variables}
    with holding_warnings():
        each = [first, *(describe(other, list(chosen), by, chosen, per_row) for other in others)]
    for other in each[1:]:
        require_same_rows(*([found.levels, *(one.levels for one in found.variables)] for found in (first, other)))
    return replace(
        first,
        variables=list(map(_mean_variable, zip(*(found.variables for found in each)))),
        groups=list(map(_mean_group, zip(*(found.groups for found in each)))),
        sample=mean_counts([found.sample for found in each]),
        imputations=len(each),
    )


def _mean_variable(each: Sequence[Described]) -> Described:
    found = {name: np.array([one.statistics[name] for one in each]) for name in each[0].statistics}
    means = {name: values.mean(axis=0) for name, values in found.items()}
    if "se" in found:
        between = scaled_deviations(found["percent" if "percent" in found else "mean"])
        means["se"] = np.sqrt(np.mean(found["se"] ** 2, axis=0) + np.sum(between**2, axis=0))
    return replace(each[0], statistics=means, smd=float(np.mean([one.smd for one in each])))


def _mean_group(each: Sequence[Group]) -> Group:
    size, observed, effective = np.mean([(group.size, group.observed, group.effective) for group in each], axis=0)
    return replace(each[0], size=size, observed=observed, effective=effective)
