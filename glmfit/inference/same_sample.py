"""Whether two models saw the same outcomes, with the same weights, in the same rows."""

from numbers import Real

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.source import only
from glmfit.inference.model import Model
from glmfit.inference.statistics import statistic

# Null log-likelihoods this close come from the same counts, and differ only by rounding.
_SAME_LIKELIHOOD = 1e-9


def same_sample(first: Model, second: Model) -> bool:
    if first.sample.nobs != second.sample.nobs:
        return False
    sources = [m.rows for m in (first, second) if m.rows is not None and m.rows.in_memory]
    if len(sources) < 2:
        # Without the rows, their counts are all that can be compared.
        return _same_counts(first, second)
    digests = []
    for model, block in zip((first, second), (only(source, "compare()") for source in sources)):
        weights = 1.0 if block.weights is None else block.weights
        rows = pd.DataFrame({"y": _outcome_values(model, block.y), "weight": weights}, index=block.rows.index)
        digests.append(pd.util.hash_pandas_object(rows).to_numpy().sum())
    return bool(digests[0] == digests[1])


def _outcome_values(model: Model, y: Array) -> Array:
    """The outcome as numbers that do not depend on the order of its classes."""
    if (classes := model.predictor.outcomes) is None:
        return y.astype(float)
    if all(isinstance(label, Real) for label in classes):
        return np.array(classes, dtype=float)[y]
    return np.unique(list(map(str, classes)), return_inverse=True)[1].astype(float)[y]


def _same_counts(first: Model, second: Model) -> bool:
    if first.wording.subject == second.wording.subject or not (first.predictor.outcomes and second.predictor.outcomes):
        return first.wording.subject == second.wording.subject
    # The null likelihood depends on the counts of the classes, and not on their order.
    nulls = [statistic(model, "llnull") for model in (first, second)]
    ours, theirs = ((model.spec.outcome.name, set(model.spec.outcome.classes)) for model in (first, second))
    return ours == theirs and bool(np.isclose(nulls[0], nulls[1], rtol=_SAME_LIKELIHOOD))
