"""Each package's way from a frame to coefficients and standard errors.

Each function prepares what is not timed and returns the call to time, or None if the package lacks the model.
The call gives the coefficient of x0 and its standard error (None if it has none).
"""

import numpy as np
import pandas as pd

import glmfit

# Packages that build the dummies are left out where those alone would take more than this many values.
DENSE_LIMIT = 2e8


def fit(work, frame):
    formula = work.formula
    if work.model in ("multinomial", "ordinal"):
        return getattr(glmfit, work.model)(formula, frame)
    if work.model == "conditional":
        return glmfit.conditional_logit(formula, frame, "stratum")
    if work.model in ("poisson", "gamma", "negative_binomial"):
        return glmfit.glm(formula, frame, work.model, "log", exposure="years" if work.model == "poisson" else None)
    return glmfit.logit(formula, frame, **({"cluster": "site", "vcov": "CR1"} if work.model == "clustered" else {}))


def ours(work, frame):
    j = 0 if work.model in ("ordinal", "conditional") else 1

    def call():
        result = fit(work, frame)
        if work.model == "separated":
            result.conf_int(ci="profile")
        return result.params.iloc[j], result.bse.iloc[j]

    return call


def statsmodels(work, frame):
    import statsmodels.api as sm
    import statsmodels.formula.api as smf
    from statsmodels.discrete.conditional_models import ConditionalLogit
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    formula, quiet = work.formula, {"disp": 0}
    fits = {
        "logit": lambda: smf.logit(formula, frame).fit(**quiet),
        "clustered": lambda: smf.logit(formula, frame).fit(
            cov_type="cluster", cov_kwds={"groups": frame.site}, **quiet
        ),
        "poisson": lambda: smf.poisson(formula, frame, exposure=frame.years).fit(**quiet),
        "gamma": lambda: smf.glm(formula, frame, family=sm.families.Gamma(sm.families.links.Log())).fit(),
        "negative_binomial": lambda: smf.negativebinomial(formula, frame).fit(maxiter=200, **quiet),
        "multinomial": lambda: smf.mnlogit(formula, frame).fit(**quiet),
        "ordinal": lambda: OrderedModel(frame.y, _dummies(work, frame), distr="logit").fit(method="bfgs", **quiet),
        "conditional": lambda: ConditionalLogit(frame.y, _dummies(work, frame), groups=frame.stratum).fit(**quiet),
    }

    def call():
        result = fits[work.model]()
        return np.ravel(result.params.loc["x0"])[0], np.ravel(result.bse.loc["x0"])[0]

    return call if work.model in fits and work.rows * work.width < DENSE_LIMIT else None


def _dummies(work, frame):
    return pd.get_dummies(frame[work.numeric + work.factors], drop_first=True, dtype=float)


def glum(work, frame):
    from glum import GeneralizedLinearRegressor

    family = {"logit": "binomial", "clustered": "binomial", "poisson": "poisson", "gamma": "gamma"}.get(work.model)

    def call():
        model = GeneralizedLinearRegressor(
            formula=work.formula, family=family, alpha=0, gradient_tol=1e-8, drop_first=True
        )
        offset = np.log(frame.years.to_numpy()) if work.model == "poisson" else None
        model.fit(frame, offset=offset)
        errors = model.std_errors(
            frame,
            frame.y,
            offset=offset,
            dispersion=None if family == "gamma" else 1,
            robust=work.model == "clustered",
            clusters=frame.site.to_numpy() if work.model == "clustered" else None,
            expected_information=True,
        )
        j = list(model.feature_names_).index("x0")
        return model.coef_[j], errors[j + 1]

    return call if family else None


def pyfixest(work, frame):
    import pyfixest as pf

    formula = work.formula
    if work.rows * work.width > DENSE_LIMIT:
        # Absorbed factors get no coefficients or errors, which favours the peer.
        formula = f"y ~ {' + '.join(work.numeric)} | {' + '.join(work.factors)}"
    logs = frame.assign(log_years=np.log(frame.years)) if work.model == "poisson" else None
    fits = {
        "logit": lambda: pf.feglm(formula, frame, "logit", "iid"),
        "clustered": lambda: pf.feglm(formula, frame, "logit", {"CRV1": "site"}),
        "poisson": lambda: pf.fepois(formula, logs, "iid", offset="log_years"),
    }

    def call():
        result = fits[work.model]()
        return result.coef()["x0"], result.se()["x0"]

    return call if work.model in fits else None


def rustystats(work, frame):
    """It takes a Polars frame and a dict of terms, so it is spared the formula and the conversion."""
    import polars
    import rustystats as rs

    options = {
        "logit": {"family": "binomial"},
        "poisson": {"family": "poisson", "exposure": "years"},
        "gamma": {"family": "gamma", "link": "log"},
        "negative_binomial": {"family": "negbinomial", "theta": "estimate"},
    }.get(work.model)
    if options is None or work.rows * work.width > DENSE_LIMIT:
        return None
    table = polars.from_pandas(frame)
    terms = {name: {"type": "linear"} for name in work.numeric} | {n: {"type": "categorical"} for n in work.factors}

    def call():
        result = rs.glm_dict("y", terms, table, **options).fit()
        j = result.feature_names.index("x0")
        return result.params[j], result.bse()[j]

    return call


def firthmodels(work, frame):
    from firthmodels import FirthLogisticRegression

    def call():
        model = FirthLogisticRegression().fit(frame[work.numeric], frame.y)
        model.conf_int(method="pl")
        return model.coef_[0], None

    if work.model != "separated":
        return None
    # Its first call compiles for so long that `timed` would make no second one.
    call()
    return call


def sklearn(work, frame):
    """On ready arrays, and without standard errors."""
    from sklearn.linear_model import LogisticRegression

    if work.model not in ("logit", "multinomial") or work.rows * work.width > DENSE_LIMIT:
        return None
    x, y = np.ascontiguousarray(_dummies(work, frame)), frame.y.to_numpy()

    def call():
        coefficients = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8).fit(x, y).coef_[:, 0]
        return coefficients[0] if work.model == "logit" else coefficients[1] - coefficients[0], None

    return call


PEERS = {function.__name__: function for function in (statsmodels, glum, pyfixest, rustystats, firthmodels)}
