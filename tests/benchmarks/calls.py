"""Every public call, at three sizes, on shapes of data that the engine was not tuned to."""

import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit
from glmfit.inference.row_results import RowResults
from tests.benchmarks.timing import ms, peak_bytes, show, timed
from tests.benchmarks.workloads import LOGIT

SIZES = (200, 20_000, 1_000_000)


def base(rows, seed=1):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(4, rows)).T, columns=list("abcd"))
    frame["code"], frame["h"] = rng.integers(0, 8, rows), pd.Categorical(rng.choice(list("pqr"), rows))
    frame["g"] = pd.Categorical.from_codes(frame.code, [f"group {k}" for k in range(8)])
    frame["eta"] = 0.6 * frame.a - 0.4 * frame.b + 0.2 * frame.c + 0.1 * frame.code - 0.6
    frame["u"] = rng.random(rows)
    return frame.assign(y=(frame.u < expit(frame.eta)) * 1)


def _many_levels(frame):
    level = np.arange(len(frame)) % min(1000, len(frame) // 20)
    return frame.assign(level=level, y=frame.y * (level != 7))


PLAIN = "y ~ a + b + c + d + g + h"
SHAPES = {
    "categoricals": (PLAIN, lambda f: f),
    "text factors": (PLAIN, lambda f: f.astype({"g": str, "h": str})),
    "C(code)": ("y ~ a + b + c + d + C(code) + h", lambda f: f),
    "factor × numeric": ("y ~ g * (a + b) + c + d + h", lambda f: f),
    "factor × factor": ("y ~ a + b + c + d + g * h", lambda f: f),
    "splines": ("y ~ bs(a, df=5) + cr(b, df=4, constraints='center') + c + d + g + h", lambda f: f),
    "missing values": (PLAIN, lambda f: f.assign(a=f.a.where(f.d < 1.5), g=f.g.where(f.d > -2))),
    "0.1% events": (PLAIN, lambda f: f.assign(y=(f.u < expit(f.eta + np.log(max(1e-3, 20 / len(f))))) * 1)),
    "sorted rows": (PLAIN, lambda f: f.sort_values(["y", "g", "a"], ignore_index=True)),
    "correlated columns": (PLAIN, lambda f: f.assign(b=f.a + 1e-2 * f.b, c=f.a + 1e-4 * f.c, d=2000 + f.d)),
    "1 separated level in 1,000": ("y ~ a + b + c + d + C(level)", _many_levels),
    "complete separation": (PLAIN, lambda f: f.assign(y=(f.eta > 0) * 1)),
}
CALLS = {
    "summary": lambda fit, frame: str(fit),
    "odds_ratios": lambda fit, frame: str(fit.odds_ratios()),
    "marginal_effects": lambda fit, frame: fit.marginal_effects(),
    "predictions(at=)": lambda fit, frame: fit.predictions(at={"a": [-1, 0, 1]}),
    "predict": lambda fit, frame: fit.predict(frame),
    "anova": lambda fit, frame: fit.anova(),
}
MORE_CALLS = {
    "coefficients(ci='profile')": lambda fit, frame: fit.coefficients(ci="profile"),
    "anova('wald')": lambda fit, frame: fit.anova("wald"),
    "anova('score')": lambda fit, frame: fit.anova("score"),
    "wald_test": lambda fit, frame: fit.wald_test("a = 0, b = c"),
    "lr_test, with the smaller fit": lambda fit, frame: glmfit.lr_test(glmfit.logit("y ~ a + g", frame), fit),
    "marginal_effects(by=)": lambda fit, frame: fit.marginal_effects("a", by="g"),
    "marginal_effects(at='mean')": lambda fit, frame: fit.marginal_effects(at="mean"),
    "predictions": lambda fit, frame: fit.predictions(frame),
    "risk_ratios": lambda fit, frame: fit.risk_ratios("h"),
    "design_matrix": lambda fit, frame: fit.design_matrix(),
    "residuals": lambda fit, frame: fit.residuals("deviance"),
    "influence": lambda fit, frame: fit.influence(),
    "vif": lambda fit, frame: fit.vif(),
    "roc": lambda fit, frame: str(fit.roc()),
    "calibration": lambda fit, frame: str(fit.calibration()),
    "classification": lambda fit, frame: str(fit.classification()),
    "linearity, 4 variables": lambda fit, frame: fit.linearity(),
    "correct_intercept": lambda fit, frame: fit.correct_intercept(),
    "validate, 5 folds": lambda fit, frame: fit.validate("cv", folds=5),
    "check": lambda fit, frame: str(fit.check()),
    "crude_and_adjusted, 7 models": lambda fit, frame: str(glmfit.crude_and_adjusted(PLAIN, frame)),
}


def afresh(call, fit, frame):
    """The call on a fit that remembers nothing of earlier calls."""

    def run():
        return call(type(fit)(replace(fit._model, results=RowResults())), frame)

    return run


def _fitted(shape, rows):
    formula, change = SHAPES[shape]
    frame = change(base(rows))
    return *timed(lambda: glmfit.logit(formula, frame), 0.3 if rows < 10**6 else 1), frame


def shapes(names=SHAPES):
    """The fit's time at each size, and the other calls in units of the fit at the largest."""
    rows = []
    for shape in names:
        fits = [_fitted(shape, size) for size in SIZES]
        seconds, fit, frame = fits[-1]
        calls = (timed(afresh(call, fit, frame), 0.2, 1)[0] / seconds for call in CALLS.values())
        rows.append([shape, *(ms(found[0]) for found in fits), *(f"{ratio:.1f}" for ratio in calls)])
    show(rows, ["Shape", *(f"Fit, {size:,} rows, ms" for size in SIZES), *CALLS])


def calls(names=CALLS | MORE_CALLS):
    """Each call's time at each size, and how time and memory grow from 100,000 rows to ten times as many."""
    fits = {size: _fitted("categoricals", size) for size in (*SIZES, 100_000)}
    every = {"logit": lambda fit, frame: glmfit.logit(PLAIN, frame)} | CALLS | MORE_CALLS
    rows = []
    for name in ("logit", *names):
        runs = {size: afresh(every[name], fit, frame) for size, (_, fit, frame) in fits.items()}
        seconds = {size: timed(run, 0.3 if size < 10**6 else 1.5, 5)[0] for size, run in runs.items()}
        largest = SIZES[-1]
        growth = seconds[largest] / seconds[100_000], peak_bytes(runs[largest]) / peak_bytes(runs[100_000])
        in_fits = seconds[largest] / fits[largest][0]
        rows.append(
            (in_fits, [name, *(ms(seconds[size]) for size in SIZES), *(f"{v:.1f}" for v in (in_fits, *growth))])
        )
    header = ["Call", *(f"{size:,} rows, ms" for size in SIZES), "In fits", "Time at 10× rows", "Memory at 10× rows"]
    show([row for _, row in sorted(rows, reverse=True)], header)


def _process(code):
    return timed(lambda: subprocess.run([sys.executable, "-c", code], check=True), 4)[0]


def goals():
    """The calls that have a target of their own."""
    import marginaleffects
    import statsmodels.formula.api as smf

    rows = []

    def report(name, ours, unit, other, target, at_most=False):
        ratio = f"{ours / other:.1f} {unit}" if at_most else f"{other / ours:.1f}× {unit}"
        rows.append([name, ms(ours), ms(other), f"**{ratio}**", target])

    work = next(work for work in LOGIT if work.name == "mixed")
    frame = work.frame()
    one_fit, fit = timed(lambda: glmfit.logit(work.formula, frame))
    report("marginal_effects, mixed", timed(fit.marginal_effects)[0], "fits", one_fit, "3 or fewer", True)
    for name, count in (("coefficients(ci='profile')", len(fit.params)), ("anova", len(work.numeric + work.factors))):
        seconds = timed(afresh((CALLS | MORE_CALLS)[name], fit, frame), least=1)[0]
        report(f"{name}, mixed, for each row", seconds / count, "fits", one_fit, "under 1", True)

    frame = base(SIZES[-1]).astype({"g": str, "h": str})
    one_fit, fit = timed(lambda: glmfit.logit(PLAIN, frame))
    separated = frame.assign(d=(frame.index % 5000 == 0) * 1.0, y=frame.y | (frame.index % 5000 == 0))
    seconds, firth = timed(lambda: glmfit.logit(PLAIN, separated))
    report("separated: verdict and Firth fit", seconds, "fits", one_fit, "", True)
    seconds = timed(lambda: glmfit.logit(PLAIN, separated, firth=False))[0]
    report("separated: verdict and limits (firth=False)", seconds, "fits", one_fit, "under 3", True)
    report("separated: summary", timed(afresh(CALLS["summary"], firth, frame))[0], "fits", one_fit, "under 30", True)

    frame = base(SIZES[-1])
    small = frame[:20_000]
    with warnings.catch_warnings(action="ignore"):
        theirs, fit = smf.logit(PLAIN, small).fit(disp=0), glmfit.logit(PLAIN, small)
    slopes = timed(lambda: marginaleffects.avg_slopes(theirs))[0]
    report("marginal_effects, 20,000 rows", timed(fit.marginal_effects)[0], "marginaleffects", slopes, "10×")
    for name, new in (("one row", frame[:1]), ("a million rows", frame)):
        times = (timed(lambda model=model, new=new: model.predict(new))[0] for model in (fit, theirs))
        report(f"predict, {name}", next(times), "statsmodels", next(times), "3×")

    data = "import pandas; data = pandas.DataFrame({'y': [0, 1, 0, 1, 1, 0], 'x': [1, 2, 3, 4, 5, 2]}); "
    ours = _process(data + "import glmfit; glmfit.logit('y ~ x', data).bse")
    other = _process(data + "import statsmodels.formula.api as smf; smf.logit('y ~ x', data).fit(disp=0).bse")
    report("a new process: import and first fit", ours, "statsmodels", other, "2×")
    report("the same: only pandas and the frame", _process(data), "statsmodels", other, "")
    show(rows, ["Call", "glmfit, ms", "Against, ms", "Ratio", "Target"])
