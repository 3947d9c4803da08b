"""The overview of a column of risks."""

import pandas as pd

from glmfit.diagnostics.scored import Judged
from glmfit.hypotheses.distributions import DEFAULT_LEVEL
from glmfit.report import numbers
from glmfit.report.performance.calibration import GROUPS, calibration
from glmfit.report.performance.discrimination import reversal, roc
from glmfit.report.performance.sheets import NAMES, ROUNDING, labels_and_decimals, performance_sheet
from glmfit.report.rounding import Rounding
from glmfit.report.table import Table


def overview(judged: Judged) -> Table:
    words, decimals = labels_and_decimals(judged.spec, None, None)
    ranked = roc(judged, DEFAULT_LEVEL, None, None, None)
    agreed = calibration(judged, GROUPS, DEFAULT_LEVEL, None, None, None).to_frame().dropna(subset="estimate")
    agreed.loc[agreed["estimate"].abs() < ROUNDING * agreed["std_error"], "estimate"] = 0.0
    others = pd.DataFrame({"term": ["gini", "ks"], "estimate": [ranked.gini, ranked.ks]})
    frame = pd.concat([ranked.to_frame(), others, agreed], ignore_index=True)[
        ["term", "estimate", "conf_low", "conf_high"]
    ]
    rounding = Rounding.fixed(decimals)
    rows = [[NAMES[term], *rounding.with_limits(tuple(point))] for term, *point in frame.itertuples(index=False)]
    title = f"{judged.spec.variables[0]} as the risk of {words.outcome(judged.spec.outcome)}"
    header = ["", "estimate", numbers.interval_name(DEFAULT_LEVEL)]
    sheet = performance_sheet(judged, words, title, header, rows, notes=reversal(judged, words, ranked.to_frame()))
    return Table(frame, sheet)
