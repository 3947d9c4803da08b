"""Turning probabilities into classes, and counting the errors."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, weighted
from glmfit.design.block import Block
from glmfit.diagnostics.proportions import effective_size, wilson
from glmfit.diagnostics.scored import Judged, require_risks
from glmfit.estimands.prediction import predict
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model

_COSTS = ("false_positive", "false_negative")


def class_names(spec: Spec) -> list[Any]:
    return list(spec.outcome.classes or (0, 1))


def read_threshold(spec: Spec, threshold: Any, costs: Any) -> float | None:
    """None where there are several classes, of which the most probable is predicted."""
    if spec.outcome.kind == "classes":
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
    label = partial(_labelled, class_names(model.spec), read_threshold(model.spec, threshold, costs))
    predicted = predict(model, new, "response", per_row, unseen)
    if hasattr(predicted, "map_partitions"):
        return predicted.map_partitions(label, meta=pd.Series(class_names(model.spec)[:0], dtype=object))
    return label(predicted)


def confusion(judged: Judged, threshold: float | None) -> Array:
    """Observed × predicted, in the weight of the rows."""
    count = len(class_names(judged.spec))

    def part(block: Block) -> Array:
        predicted = choices(judged.predict(block), threshold)
        if threshold is None:
            return np.bincount(block.y * count + predicted, block.weights, count**2).reshape(count, count).astype(float)
        return np.array([np.bincount(predicted, weighted(y, block.weights), 2) for y in (1 - block.y, block.y)])

    return judged.chunks.split(Block.pieces).sum(part)


def balanced_accuracy(table: Array) -> float:
    """The mean sensitivity of the classes that were observed."""
    return float(np.nanmean(table.diagonal() / table.sum(axis=1)))


def _fractions(table: Array) -> dict[str, tuple[Array, Array]]:
    """The numerator and denominator of each class's rates against the rest."""
    hits, observed, predicted, size = table.diagonal(), table.sum(axis=1), table.sum(axis=0), table.sum()
    rejected = size - observed - predicted + hits
    return {
        "accuracy": (hits.sum(keepdims=True), np.array([size])),
        "sensitivity": (hits, observed),
        "specificity": (rejected, size - observed),
        "ppv": (hits, predicted),
        "npv": (rejected, size - predicted),
        "f1": (2 * hits, observed + predicted),
    }


def rates(judged: Judged, table: Array, threshold: float | None, level: float) -> pd.DataFrame:
    """Accuracy, and then each rate of the event or of every class, with Wilson's interval. F1 has none."""
    names, fractions = class_names(judged.spec), _fractions(table)
    keys = [("accuracy", 0)]
    keys += [(term, j) for term in list(fractions)[1:] for j in (range(len(names)) if threshold is None else [1])]
    hits, sizes = np.array([[part[j] for part in fractions[term]] for term, j in keys]).T
    values, df = hits / sizes, np.full(len(keys), np.inf)
    if not has_intervals(judged):
        sizes = np.full(len(keys), np.nan)
    elif not judged.sampling.is_simple:
        sizes, df = _effective_sizes(judged, threshold, keys).T
    sizes = np.where([term == "f1" for term, _ in keys], np.nan, sizes)
    outcomes = pd.Series([None if term == "accuracy" else names[j] for term, j in keys], dtype=object)
    frame = pd.DataFrame({"term": [term for term, _ in keys], "outcome": outcomes, "estimate": values})
    return frame.assign(**wilson(values, sizes, level, df)).drop(columns=[] if threshold is None else ["outcome"])


def has_intervals(judged: Judged) -> bool:
    """Sandwich errors need the fit's clusters or survey design, and all the rows at once."""
    if judged.is_new and judged.model is not None and judged.model.covariance.kind == "survey":
        return False
    has_clusters = judged.sampling.clusters == judged.spec.sampling.clusters
    return has_clusters and (judged.sampling.is_simple or judged.chunks.in_memory)


def _effective_sizes(judged: Judged, threshold: float | None, keys: list[tuple[str, int]]) -> Array:
    """For each rate, its effective number of rows and its degrees of freedom."""
    scored = list(judged.each_class(None, "classification()").values())
    predicted = choices(np.array([one.risk for one in scored]), threshold)
    if threshold is None:
        right = np.sum([one.events * (predicted == j) for j, one in enumerate(scored)], axis=0)
    else:
        right = np.where(predicted == 1, scored[0].events, scored[0].others)

    def of_rate(term: str, j: int) -> tuple[float, float]:
        one, called = scored[j if threshold is None else 0], predicted == j
        weights, true, rejected = one.weights, one.events * called, one.others * ~called
        fractions = {
            "accuracy": (right, weights),
            "sensitivity": (true, one.events),
            "specificity": (rejected, one.others),
            "ppv": (true, weights * called),
            "npv": (rejected, weights * ~called),
        }
        return effective_size(one, *fractions[term]) if term in fractions else (np.nan, np.inf)

    return np.array([of_rate(term, j) for term, j in keys])
