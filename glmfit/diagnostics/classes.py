"""Turning probabilities into classes, and counting the errors."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.diagnostics.scored import Judged, require_risks
from glmfit.estimands.prediction import predict
from glmfit.inference.model import Model

_COSTS = ("false_positive", "false_negative")


def class_names(model: Model) -> list[Any]:
    return list(model.predictor.outcomes or model.spec.outcome.classes or (0, 1))


def read_threshold(model: Model, threshold: Any, costs: Any) -> float | None:
    """None where there are several classes, of which the most probable is predicted."""
    if model.predictor.outcomes is not None:
        if threshold is not None or costs is not None:
            raise ValueError("With several classes the most probable is predicted. Leave out threshold= and costs=.")
        return None
    if costs is not None:
        if threshold is not None:
            raise ValueError("Give either threshold= or costs=, which imply one.")
        is_whole = isinstance(costs, Mapping) and set(costs) == set(_COSTS)
        if not (is_whole and all(isinstance(cost, Real) and 0 < float(cost) < np.inf for cost in costs.values())):
            raise ValueError(
                f"costs= takes two numbers above 0, as in {{'false_positive': 1, 'false_negative': 4}}, not {costs!r}."
            )
        return float(costs[_COSTS[0]] / sum(costs.values()))
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise ValueError(f"threshold={threshold!r} is a probability, from 0 to 1.")
    return 0.5 if threshold is None else float(threshold)


def choices(means: Array, threshold: float | None) -> Array:
    """The position of each row's predicted class."""
    return means.argmax(axis=0) if threshold is None else (means[0] >= threshold).astype(np.intp)


def _labelled(names: list[Any], threshold: float | None, predicted: Any) -> pd.Series:
    means = predicted.to_numpy().reshape(len(predicted), -1 if len(predicted) else len(names)).T
    labels = pd.Series(pd.Index(names).take(choices(means, threshold)), index=predicted.index)
    missing = np.isnan(means).any(axis=0)
    return labels.mask(missing) if missing.any() else labels


def predict_class(model: Model, new: Any, threshold: Any, costs: Any, per_row: Mapping[str, Any], unseen: str) -> Any:
    require_risks(model, "predict_class()")
    label = partial(_labelled, class_names(model), read_threshold(model, threshold, costs))
    predicted = predict(model, new, "response", per_row, unseen)
    if hasattr(predicted, "map_partitions"):
        return predicted.map_partitions(label, meta=pd.Series(class_names(model)[:0], dtype=object))
    return label(predicted)


def confusion(judged: Judged, threshold: float | None) -> Array:
    """Observed × predicted, in the weight of the rows."""
    count = len(class_names(judged.model))

    def part(block: Block) -> Array:
        predicted = choices(judged.means(block), threshold)
        if threshold is None:
            return np.bincount(block.y * count + predicted, block.weights, count**2).reshape(count, count).astype(float)
        return np.array([np.bincount(predicted, weighted(y, block.weights), 2) for y in (1 - block.y, block.y)])

    return judged.chunks.split(Block.pieces).sum(part)


def rates(table: Array) -> dict[str, Array]:
    """Each class against the rest."""
    hits, observed, predicted, size = table.diagonal(), table.sum(axis=1), table.sum(axis=0), table.sum()
    rejected = size - observed - predicted + hits
    with np.errstate(all="ignore"):
        return {
            "sensitivity": hits / observed,
            "specificity": rejected / (size - observed),
            "ppv": hits / predicted,
            "npv": rejected / (size - predicted),
            "f1": 2 * hits / (observed + predicted),
        }
