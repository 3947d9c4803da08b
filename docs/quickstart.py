"""A first look at glmfit: python docs/quickstart.py"""

import warnings

import glmfit

births = glmfit.datasets.load("birthwt")
fit = glmfit.logit("low ~ age + lwt + race + smoke", births)
print(fit, fit.odds_ratios(per={"lwt": 10}), fit.marginal_effects(), sep="\n\n\n", end="\n\n\n")

# These data are separated, so the fit falls back to Firth's method. The summary repeats the warning.
with warnings.catch_warnings(action="ignore", category=glmfit.SeparationWarning):
    print(glmfit.logit("HG ~ NV + PI + EH", glmfit.datasets.load("endometrial")))
