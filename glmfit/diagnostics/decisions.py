"""What acting on the risks would gain: net benefit (Vickers and Elkin 2006), and lift."""

from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array, weight_of
from glmfit.diagnostics.discrimination import Ranking
from glmfit.diagnostics.scored import Scored

# The default thresholds are the multiples of a round step, at least this many, up to this quantile of the risks.
_FEWEST_THRESHOLDS, _TOP_QUANTILE = 10, 0.99
# Net benefit falls without bound as the threshold nears 1, and a tiny risk has no round step worth printing.
_HIGHEST_THRESHOLD, _LOWEST_TOP = 0.95, 1e-6


def read_thresholds(thresholds: Any) -> Array:
    values = np.atleast_1d(thresholds)
    if not (values.dtype.kind in "iuf" and values.ndim == 1 and len(values) and ((values >= 0) & (values < 1)).all()):
        raise ValueError(f"thresholds={thresholds!r} must be risks, from 0 to below 1, as in [0.05, 0.1, 0.2].")
    return values.astype(float)


def round_thresholds(rankings: list[Ranking]) -> Array:
    """Round numbers across the range of the risks."""
    tops = []
    for ranking in rankings:
        passed = np.cumsum(ranking.events + ranking.others)
        tops.append(ranking.risks[passed.searchsorted(_TOP_QUANTILE * passed[-1])])
    top = float(np.clip(max(tops), _LOWEST_TOP, _HIGHEST_THRESHOLD))
    widest = top / _FEWEST_THRESHOLDS
    power = 10.0 ** -np.floor(np.log10(widest))
    step = max(multiple for multiple in (1, 2, 5) if multiple == 1 or multiple <= widest * power)
    # Dividing whole numbers gives 0.15 as it is typed, which 3 × 0.05 does not.
    return np.arange(1, np.ceil(top * power / step) + 1) * step / power


def net_benefit(ranking: Ranking, thresholds: Array) -> pd.DataFrame:
    """For each row: true positives, less false positives weighted by the odds of the threshold."""
    size, first = ranking.events.sum() + ranking.others.sum(), ranking.risks.searchsorted(thresholds)
    true, false = (np.append(np.cumsum(part[::-1])[::-1], 0) / size for part in (ranking.events, ranking.others))
    odds = thresholds / (1 - thresholds)
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "net_benefit": true[first] - odds * false[first],
            "treat_all": true[0] - odds * false[0],
            "treated": true[first] + false[first],
        }
    )


def lift(scored: Scored, groups: Any) -> pd.DataFrame:
    """Groups of risk from the highest down. `share`, `captured` and `cumulative_lift` count those before it too."""
    codes = scored.risk_groups(groups)
    codes = codes.max() - codes
    size, events, expected = scored.group_totals(codes)
    if scored.sampling.is_weighted:
        # Sampling weights have no scale of their own, so the counts are made to total the rows.
        scale = weight_of(len(codes), scored.block.frequencies) / size.sum()
        size, events, expected = scale * size, scale * events, scale * expected
    lowest = np.ones(len(size))
    np.minimum.at(lowest, codes, scored.risk)
    share, captured = size.cumsum() / size.sum(), events.cumsum() / events.sum()
    return pd.DataFrame(
        {
            "group": np.arange(1, len(size) + 1),
            "lowest_risk": lowest,
            "n": size,
            "events": events,
            "predicted": expected / size,
            "observed": events / size,
            "lift": events / size * (size.sum() / events.sum()),
            "share": share,
            "captured": captured,
            "cumulative_lift": captured / share,
        }
    )
