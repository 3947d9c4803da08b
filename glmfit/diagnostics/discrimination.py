"""The ROC curve and its area, with DeLong's interval. One sort, and no pairs of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.diagnostics.scored import Scored
from glmfit.estimands.estimates import wald_frame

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
    area, df = ranking.area, np.inf
    gaps = [placement - area for placement in ranking.placements()]
    sizes = ranking.events.sum(), ranking.others.sum()
    if scored.sampling.is_simple:
        parts = zip(gaps, (ranking.events, ranking.others), sizes)
        error = np.sqrt(
            sum(gap**2 @ weights / (size * (size - 1)) if size > 1 else np.nan for gap, weights, size in parts)
        )
    else:
        # Obuchowski's (1997) form: the same placements, summed within each independent unit.
        rows = zip(gaps, (scored.events, scored.others), sizes)
        error, df = scored.error_of_sum(np.sum([gap[ranking.places] * w / size for gap, w, size in rows], axis=0))
    error = error if error > _NO_ERROR else np.nan
    frame = wald_frame(keys, np.array([area]), np.array([error]), df, level, null=0.5)
    return frame.assign(**{name: frame[name].clip(0, 1) for name in ("conf_low", "conf_high")})
