"""Every model with every option and every call. `python -m tests.combinations` writes the manual's grid of them."""

import inspect
import linecache
import tempfile
import traceback
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import glmfit

PAGE = Path(__file__).parents[1] / "docs" / "combinations.md"
TERMS = "x + z + arm + g + old * male"
#: The entry point, the outcome, what ends the formula, and the options that make the model.
MODELS = {
    "Logit": (glmfit.logit, "y", "", {}),
    "Counts": (glmfit.glm, "count", "", {"family": "negative_binomial"}),
    "Amounts": (glmfit.glm, "amount", "", {"family": "gamma", "link": "log"}),
    "Multinomial": (glmfit.multinomial, "grade", "", {}),
    "One vs rest": (glmfit.one_vs_rest, "grade", "", {}),
    "Ordinal": (glmfit.ordinal, "grade", "", {}),
    "Conditional": (glmfit.conditional_logit, "y", "", {"strata": "site"}),
    "GEE": (glmfit.logit, "y", "", {"cluster": "site", "correlation": "exchangeable"}),
    "Absorbed": (glmfit.logit, "y", " | site", {}),
    "Mixed": (glmfit.logit, "y", " + (1 | site)", {}),
    "Elastic net": (glmfit.elastic_net, "y", "", {"alpha": 0.01}),
}
REPLICATES = [f"r{k}" for k in range(20)]
OPTIONS = {
    "No option": {},
    "`freq_weights=`": {"freq_weights": "w"},
    "`var_weights=`": {"var_weights": "v"},
    "`prob_weights=`": {"prob_weights": "p"},
    "`offset=`": {"offset": "o"},
    "`subset=`": {"subset": "inside"},
    '`vcov="HC1"`': {"vcov": "HC1"},
    "`cluster=`": {"cluster": "site"},
    "`survey=`": {"survey": glmfit.Survey(weights="p", strata="region", psu="site")},
    "Replicate weights": {"survey": glmfit.Survey(weights="p", replicates=REPLICATES, method="jackknife")},
    "`firth=True`": {"firth": True},
    "Imputations": {},
    "Dask": {},
}


def saved(fit, new):
    with tempfile.TemporaryDirectory() as folder:
        fit.save(path := Path(folder) / "model.json")
        return glmfit.load(path).coefficients()


#: Each takes a fit and some new rows.
CALLS = {
    "summary": lambda fit, new: fit.summary(),
    "ratios": lambda fit, new: fit.ratios(),
    'coefficients(ci="profile")': lambda fit, new: fit.coefficients(ci="profile"),
    "contrast": lambda fit, new: fit.contrast(np.eye(1, len(fit.params), list(fit.params.index).index(_x(fit)))),
    "anova": lambda fit, new: fit.anova(),
    'anova("lr")': lambda fit, new: fit.anova("lr"),
    "trend_test": lambda fit, new: fit.trend_test("g"),
    "ratio_curve": lambda fit, new: fit.ratio_curve("x", 0, values=[-1, 1]),
    "interaction": lambda fit, new: fit.interaction("old", "male"),
    "subgroups": lambda fit, new: fit.subgroups("arm", "g"),
    "treatment_effect": lambda fit, new: fit.treatment_effect("arm"),
    "marginal_effects": lambda fit, new: fit.marginal_effects(),
    "risk_ratios": lambda fit, new: fit.risk_ratios("arm"),
    "predict": lambda fit, new: fit.predict(new),
    "predictions": lambda fit, new: fit.predictions(new),
    "predictions(by=)": lambda fit, new: fit.predictions(by="g"),
    "check": lambda fit, new: fit.check(),
    "vif": lambda fit, new: fit.vif(),
    "linearity": lambda fit, new: fit.linearity(),
    "residuals": lambda fit, new: fit.residuals(),
    "influence": lambda fit, new: fit.influence(),
    "roc": lambda fit, new: fit.roc(),
    "calibration": lambda fit, new: fit.calibration(),
    "decision_curve": lambda fit, new: fit.decision_curve(thresholds=[0.3, 0.5]),
    "validate": lambda fit, new: fit.validate(repeats=3),
    'shrink("heuristic")': lambda fit, new: fit.shrink("heuristic").predict(new),
    "equation": lambda fit, new: fit.equation(),
    "variance_components": lambda fit, new: fit.variance_components(),
    "save": saved,
}


def _x(fit):
    return next(name for name in fit.params.index if "x" in (name if isinstance(name, tuple) else [name]))


@cache
def sample():
    """Twenty sites of twelve rows, in five regions. Sampling weights are constant within a site, as GEE needs."""
    rng, site = np.random.default_rng(3), np.repeat(np.arange(20), 12)
    rows = pd.DataFrame(rng.normal(size=(240, 4)), columns=["x", "z", "o", "guess"])
    rows = rows.assign(site=site, region=site // 4, p=1.0 + site % 3, inside=rng.random(240) < 0.9, o=rows.o / 5)
    rows = rows.assign(arm=rng.choice(["no", "yes"], 240), g=rng.choice(list("abc"), 240))
    rows = rows.assign(old=rng.random(240) < 0.5, male=rng.random(240) < 0.5)
    eta = 0.8 * rows.x - 0.5 * rows.z + 0.7 * (rows.arm == "yes") + 0.7 * rng.normal(size=20)[site] - 0.3
    return rows.assign(
        y=rng.binomial(1, expit(eta)),
        count=rng.negative_binomial(2, 2 / (2 + np.exp(eta / 2 + 1))),
        amount=rng.gamma(3, np.exp(eta / 3)),
        grade=np.digitize(eta + rng.logistic(size=240), [-0.8, 0.8]),
        w=rng.integers(1, 3, 240),
        v=rng.integers(1, 4, 240),
        **{name: rows.p * (site != k) * 20 / 19 for k, name in enumerate(REPLICATES)},
    )


def new_rows(rows):
    return rows.head(6).assign(w=1)


def is_refusal(error):
    """Whether glmfit raised it on purpose: from a `raise` of its own, or for a call or option that a model lacks."""
    if isinstance(error, AttributeError):
        return isinstance(error.obj, glmfit.PenalisedFit) and hasattr(glmfit.Fit, error.name)
    last = traceback.extract_tb(error.__traceback__)[-1]
    is_ours = Path(inspect.getfile(glmfit)).parent in Path(last.filename).parents
    is_raised = linecache.getline(last.filename, last.lineno).lstrip().startswith("raise ")
    return is_ours and is_raised and isinstance(error, ValueError | TypeError | NotImplementedError)


def attempt(call, *arguments):
    """The result, or the refusal. Any other error, and any warning, is raised."""
    try:
        with warnings.catch_warnings(action="error"):
            return call(*arguments)
    except Exception as error:
        if not is_refusal(error):
            raise
        return error


def fitted(model, option, rows):
    function, outcome, ending, own = MODELS[model]
    data = rows
    if option == "Imputations":
        data = [rows.assign(x=rows.x.mask(rows.site < 5, sign * rows.guess)) for sign in (1, -1, 0)]
    elif option == "Dask":
        import dask.dataframe

        data = dask.dataframe.from_pandas(rows.reset_index(drop=True), 2)
    return function(f"{outcome} ~ {TERMS}{ending}", data, **own | OPTIONS[option])


def results(model, option, rows, new, calls=CALLS):
    """Each call's result or refusal; or the refusal of the fit itself."""
    fit = attempt(fitted, model, option, rows)
    return fit if isinstance(fit, Exception) else {name: attempt(CALLS[name], fit, new) for name in calls}


@cache
def answers(model, option):
    return results(model, option, sample(), new_rows(sample()))


def working(model, option):
    """The calls that work, or None if the model refuses the option."""
    found = answers(model, option)
    return None if isinstance(found, Exception) else {name for name in found if not isinstance(found[name], Exception)}


def page():
    def grid(rows, columns, works):
        cells = [[row, *("✓" if works(row, column) else "" for column in columns)] for row in rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in [["", *columns], ["---"] * (1 + len(columns)), *cells])

    calls, options = {f"`{name}`": name for name in CALLS}, list(OPTIONS)[1:]
    lost = {option: [call for call, name in calls.items() if name in _lost_by(option)] for option in options}
    return "\n\n".join(
        [
            "# What goes with what",
            "A blank is refused, with a message that says what to do instead. A test walks every model with every "
            'option and\nevery call, and this page is made from it. "Counts" is a negative binomial `glm`, and '
            '"Amounts" a gamma one.\n'
            "GEE, absorbed effects, mixed models and the elastic net have a binary outcome here.",
            "## Options",
            grid(options, MODELS, lambda option, model: working(model, option) is not None),
            "## Calls",
            grid(calls, MODELS, lambda call, model: calls[call] in working(model, "No option")),
            "## Calls that an option rules out",
            "\n".join(
                ["| With | These are refused, in some models or all |", "| --- | --- |"]
                + [f"| {option} | {', '.join(names)} |" for option, names in lost.items() if names]
            )
            + "\n",
        ]
    )


def _lost_by(option):
    pairs = ((working(model, "No option"), working(model, option)) for model in MODELS)
    return set().union(*(plain - found for plain, found in pairs if found is not None))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
