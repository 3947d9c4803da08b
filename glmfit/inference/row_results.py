"""RowResults: the answers that take the training rows to find."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from glmfit.covariance.jacobian import Combination

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class RowResults:
    """While a model has its rows this is a cache, and any entry can be found again. A loaded model has only this."""

    #: By the names in `statistics.NAMES`.
    statistics: dict[str, float] = field(default_factory=dict)
    #: By variable: whether it is 0/1; and its extremes and quartiles.
    is_binary: dict[str, bool] = field(default_factory=dict)
    quartiles: dict[str, list[float]] = field(default_factory=dict)
    #: By factor: [events, size] for each level.
    level_counts: dict[str, list[list[float]]] = field(default_factory=dict)
    #: By factor, and "sd" or "iqr".
    spreads: dict[tuple[str, str], float] = field(default_factory=dict)
    #: By kind of test: each term's p-value, or one for each class that is fitted apart.
    term_tests: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    #: The likelihood-ratio χ² that a combination is 0, and the p-value that several are.
    profile_tests: dict[Combination, float] = field(default_factory=dict)
    joint_tests: dict[tuple[Combination, ...], float] = field(default_factory=dict)
    #: By combination and level.
    profile_limits: dict[tuple[Combination, float], list[float]] = field(default_factory=dict)


def remembered(results: dict[Key, Value], key: Key, compute: Callable[[], Value]) -> Value:
    if key not in results:
        results[key] = compute()
    return results[key]
