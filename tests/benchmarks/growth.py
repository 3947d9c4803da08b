"""Time and memory at ten times the rows, for mixed, risk, imputed and survey models.

python -m tests.benchmarks.growth [part ...]
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

import glmfit
from glmfit.inference.row_results import RowResults
from tests.benchmarks.calls import PLAIN, base
from tests.benchmarks.timing import ms, peak_bytes, show, timed

SURVEY = glmfit.Survey("w", "stratum", "psu")
_ROWS_PER_GROUP = 25

TABLES = {
    "summary": lambda fit, frame: fit,
    "odds_ratios": lambda fit, frame: fit.odds_ratios(),
    "marginal_effects": lambda fit, frame: fit.marginal_effects(),
    "predictions(at=)": lambda fit, frame: fit.predictions(at={"a": [-1, 0, 1]}),
    "risk_ratios": lambda fit, frame: fit.risk_ratios("h"),
    "anova": lambda fit, frame: fit.anova(),
}
#: For each part: the smaller number of rows, the fit, and the calls on it.
PARTS = {
    "mixed": (
        5_000,
        lambda frame: glmfit.logit(PLAIN + " + (1 | psu)", frame),
        TABLES
        | {
            "variance_components": lambda fit, frame: fit.variance_components(),
            "variance_components(ci='profile')": lambda fit, frame: fit.variance_components(ci="profile"),
            "random_effects": lambda fit, frame: fit.random_effects(),
            "predict": lambda fit, frame: fit.predict(frame),
        },
    ),
    "risk": (
        20_000,
        lambda frame: glmfit.logit(PLAIN, frame),
        {
            "decision_curve": lambda fit, frame: fit.decision_curve(),
            "lift": lambda fit, frame: fit.lift(),
            "equation": lambda fit, frame: fit.equation(),
            "shrink('heuristic')": lambda fit, frame: fit.shrink("heuristic").params,
            "shrink, 20 resamples": lambda fit, frame: fit.shrink(repeats=20).params,
        },
    ),
    "imputed": (
        5_000,
        lambda frame: glmfit.logit(PLAIN, _imputed(frame)),
        {"impute, 5 times": lambda fit, frame: _imputed(frame).summary()} | TABLES,
    ),
    "survey": (
        20_000,
        lambda frame: glmfit.logit(PLAIN, frame, survey=SURVEY),
        TABLES | {"describe": lambda fit, frame: glmfit.describe(frame, ["a", "b", "g"], by="h", survey=SURVEY)},
    ),
}


def _frame(rows):
    """The groups, which are also the survey's units, grow in number with the rows. So do its strata."""
    frame, psu = base(rows), np.arange(rows) // _ROWS_PER_GROUP
    effects = np.random.default_rng(0).normal(0, 0.7, rows)[psu]
    return frame.assign(psu=psu, stratum=psu // 4, w=1 + frame.code % 3, y=(frame.u < expit(frame.eta + effects)) * 1)


def _imputed(frame):
    gaps = frame[list("yabcdgh")].assign(a=frame.a.where(frame.d < 1), h=frame.h.where(frame.d > -1))
    return glmfit.impute(gaps, m=5)


def _forgetful(model):
    if model.spec.random:
        model = replace(model, details=replace(model.details, limits={}))
    return replace(model, results=RowResults(), imputations=tuple(map(_forgetful, model.imputations)))


def _printed(call, fit, frame):
    return str(call(type(fit)(_forgetful(fit._model)), frame))


def _costs(rows, model, calls):
    """The seconds and peak bytes of the fit, and of each call with its printing."""
    frame = _frame(rows)
    runs = [partial(model, frame), *(partial(_printed, call, fit, frame) for fit in [model(frame)] for call in calls)]
    return [(timed(run, 0.2, 1)[0], peak_bytes(run)) for run in runs]


def growth(part):
    rows, model, calls = PARTS[part]
    small, large = (_costs(size, model, calls.values()) for size in (rows, 10 * rows))
    lines = [
        [name, ms(few[0]), ms(many[0]), f"{many[0] / few[0]:.1f}", f"{many[1] / 1e6:.1f}", f"{many[1] / few[1]:.1f}"]
        for name, few, many in zip(["fit", *calls], small, large)
    ]
    sizes = (f"{size:,} rows, ms" for size in (rows, 10 * rows))
    show(lines, [part.capitalize(), *sizes, "Time at 10× rows", "Peak MB", "Memory at 10× rows"])


if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        growth(part)
