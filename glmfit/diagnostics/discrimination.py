"""The ROC curve and its area, with DeLong's interval and paired test. One sort, and no pairs of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.diagnostics.scored import Scored
from glmfit.errors import DataError
from glmfit.estimands.estimates import wald_frame
from glmfit.formula.crossing import Crossing

# Equal rows' risks can differ in their last bits, by where they stand in a block. Risks within this share of their
# distance from 0 or 1 are ties all the same.
_TIED = 1e-13
# Near 1 the spacing of floats does not shrink, so this is added to the distance.
_LEAST_DISTANCE = 1e-2
# A smaller error is rounding: a perfect ranking has no spread of placements, which is no proof of a perfect model.
_NO_ERROR = 1e-14


@dataclass(frozen=True, eq=False)
class Ranking:
    """The distinct risks from lowest to highest, and the weight of events and of others at each."""

    risks: Array
    events: Array
    others: Array
    #: Each row's place among the risks.
    places: Array

    @classmethod
    def of(cls, scored: Scored) -> "Ranking":
        order = np.argsort(scored.risk)
        ordered = scored.risk[order]
        starts = np.append(True, np.diff(ordered) > _TIED * np.minimum(ordered[1:], 1 - ordered[1:] + _LEAST_DISTANCE))
        places = np.empty(len(order), np.intp)
        places[order] = np.cumsum(starts) - 1
        return cls(ordered[starts], np.bincount(places, scored.events), np.bincount(places, scored.others), places)

    def placements(self) -> tuple[Array, Array]:
        """At each risk: the share of others below it, and the share of events above it. Ties count half."""
        below, not_above = ((np.cumsum(part) - part / 2) / part.sum() for part in (self.others, self.events))
        return below, 1 - not_above

    @property
    def area(self) -> float:
        return float(self.placements()[0] @ self.events / self.events.sum())

    def deviations(self) -> Array:
        """Each row's placement less the area, if it is an event and if it is not: (2, n)."""
        return (np.array(self.placements()) - self.area)[:, self.places]

    @property
    def gini(self) -> float:
        return 2 * self.area - 1

    @property
    def ks(self) -> float:
        """The largest gap between the distributions of risk among events and among others."""
        return float(np.abs(np.cumsum(self.events / self.events.sum() - self.others / self.others.sum())).max())

    def curve(self) -> pd.DataFrame:
        """For calling a row an event when its risk is at least the threshold."""
        passed = [np.append(0, np.cumsum(part[::-1])) for part in (self.events, self.others)]
        return pd.DataFrame(
            {
                "threshold": np.append(np.inf, self.risks[::-1]),
                "sensitivity": passed[0] / passed[0][-1],
                "specificity": 1 - passed[1] / passed[1][-1],
            }
        )


def area_frame(scored: Scored, ranking: Ranking, keys: dict[str, Any], level: float) -> pd.DataFrame:
    """The area, with a test against ½."""
    error, df = _error(scored, ranking.deviations())
    frame = wald_frame(keys, np.array([ranking.area]), np.array([error]), df, level, null=0.5)
    return frame.assign(**{name: frame[name].clip(0, 1) for name in ("conf_low", "conf_high")})


def difference_frame(scored: Scored, first: Ranking, second: Ranking, level: float) -> pd.DataFrame:
    """The second area less the first, on the same rows."""
    error, df = _error(scored, second.deviations() - first.deviations())
    frame = wald_frame({"term": ["difference"]}, np.array([second.area - first.area]), np.array([error]), df, level)
    return frame.assign(first=first.area, second=second.area)


def _error(scored: Scored, deviations: Array) -> tuple[float, float]:
    """DeLong's error, and its degrees of freedom."""
    weights, df = np.array([scored.events, scored.others]), np.inf
    sizes = weights.sum(axis=1)
    if scored.sampling.is_simple:
        variances = (deviations**2 * weights).sum(axis=1) / (sizes * (sizes - 1))
        error = np.sqrt(variances.sum()) if sizes.min() > 1 else np.nan
    else:
        # Obuchowski's (1997) form: the same placements, summed within each independent unit.
        error, df = scored.error_of_sum((1 / sizes) @ (deviations * weights))
    return error if error > _NO_ERROR else np.nan, df


def paired_with(first: Scored, second: Scored, task: str) -> Scored:
    """The second risks in the order of the first. A paired test needs both risks of every row."""
    wanted, found = first.block.rows.index, second.block.rows.index
    can_match = len(wanted) == len(found) and wanted.is_unique and found.is_unique
    if can_match and not wanted.equals(found) and (order := found.get_indexer(wanted)).min() >= 0:
        second = replace(
            second, risk=second.risk[order], log_odds=second.log_odds[order], block=second.block.take(order)
        )
    one, other = first.block, second.block
    if len(one) != len(other):
        cause = f"one has {len(one):,} rows and the other {len(other):,}, as where they lack different values"
    elif not one.rows.index.equals(other.rows.index):
        cause = "their rows differ, or are in another order and have no unique index"
    elif not np.allclose(one.y, other.y):
        cause = "their outcomes, or the values that are the event, differ"
    elif first.sampling.is_weighted != second.sampling.is_weighted or not _has_same_weights(first, second):
        cause = "their weights differ"
    elif not np.array_equal(_clusters(first), _clusters(second)):
        cause = "their clusters differ"
    elif (first.sampling.survey is None) != (second.sampling.survey is None):
        cause = "only one has a survey's design"
    else:
        return second
    raise DataError(
        f"{task} pairs two risks of the same rows, but {cause}. Use the same complete rows for both, as from "
        "data.dropna(subset=[...]), with the same options."
    )


def _has_same_weights(first: Scored, second: Scored) -> bool:
    one, other = first.weights, second.weights
    # Each fit scales its sampling weights by those of its own rows.
    return bool(np.allclose(one, other * (one.sum() / other.sum() if first.sampling.is_weighted else 1)))


def _clusters(scored: Scored) -> list[Array]:
    """Numbered as they first occur."""
    return [pd.factorize(Crossing.of(scored.block.rows, way).groups.codes)[0] for way in scored.sampling.clusters]
