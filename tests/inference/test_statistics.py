"""Statistics of the whole fit, and tests of the variance of counts."""

import numpy as np
import pytest
from scipy import stats

import glmfit
from tests.support import cell, dataset, near


def test_the_null_negative_binomial_estimates_theta_again():
    quine = dataset("quine")
    fit, null = (glmfit.glm(f"Days ~ {right}", quine, "negative_binomial") for right in ("Eth + Age", "1"))
    held = glmfit.glm("Days ~ 1", quine, "negative_binomial", theta=fit._model.family.theta)
    assert (fit.llnull, fit.null_deviance) == (near(null.llf), near(held.deviance))
    assert fit.pseudo_r2["mcfadden"] == near(1 - fit.llf / null.llf)
    assert held.llnull == near(held.llf)


def test_grouped_rows_have_the_pseudo_r2_of_their_trials(data, tmp_path):
    cells = data.groupby(["g", "flag"]).y.agg(k="sum", n="size", share="mean").reset_index()
    counts = data.groupby(["g", "flag", "y"]).size().reset_index(name="n")
    want = dict(glmfit.logit("y ~ g + flag", data).pseudo_r2)
    for fit in (
        glmfit.logit("k ~ g + flag", cells, trials="n"),
        glmfit.logit("cbind(k, n - k) ~ g + flag", cells),
        glmfit.logit("share ~ g + flag", cells, var_weights="n"),
        glmfit.logit("y ~ g + flag", counts, var_weights="n"),
    ):
        fit.save(tmp_path / "model.json")
        assert dict(fit.pseudo_r2) == near(want) == dict(glmfit.load(tmp_path / "model.json").pseudo_r2)


@pytest.mark.parametrize(("right", "added"), [("x", 0), ("x + h", 1)])
def test_poisson_against_negative_binomial(data, right, added):
    data = data.assign(count=data["count"] + 3 * (data.site < 2))
    small, big = glmfit.glm("count ~ x", data, "poisson"), glmfit.glm(f"count ~ {right}", data, "negative_binomial")
    chi2, table = 2 * (big.llf - small.llf), glmfit.lr_test(small, big)
    p_value = (stats.chi2.sf(chi2, added + 1) + (stats.chi2.sf(chi2, added) if added else 0)) / 2
    assert (cell(table, "statistic"), cell(table, "p_value")) == (near(chi2), near(p_value))
    assert "mixture" in str(table)
    with pytest.raises(ValueError, match="not nested"):
        glmfit.lr_test(glmfit.glm("count ~ z", data, "poisson"), big)


@pytest.mark.parametrize(
    ("family", "mean", "inflation", "least", "most"),
    [
        ("poisson", 3, 1, 0, 3),
        ("poisson", 0.05, 1, 0, 3),
        ("binomial", 0.3, 1, 0, 3),
        ("poisson", 3, 1.25, 45, 60),
        ("binomial", 0.3, 1.25, 45, 60),
    ],
)
def test_how_often_overdispersion_is_flagged(family, mean, inflation, least, most):
    rng, flagged, excess = np.random.default_rng(0), 0, max(inflation - 1, 1e-9)
    for _ in range(60):
        x = rng.uniform(-1, 1, 600)
        mu = mean * np.exp(x / 2)
        if family == "poisson":
            y, options = rng.poisson(rng.gamma(mu / excess, excess)), {}
        else:
            size = 9 / excess - 1
            y, options = rng.binomial(10, rng.beta(mu * size, (1 - mu) * size)), {"trials": 10}
        flagged += "Overdispersion" in str(glmfit.glm("y ~ x", {"x": x, "y": y}, family, **options))
    assert least <= flagged <= most
