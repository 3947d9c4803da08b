"""What is asked of a mixed model once it is fitted."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import glmfit
from glmfit.diagnostics.residuals import binned_residuals
from glmfit.families import LINKS
from tests.models.test_mixed import TOENAIL, clustered, fitted, sds
from tests.support import cell, dataset, near

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(60)
CRITICAL = stats.chi2.ppf(0.95, 1)


@pytest.fixture(scope="module")
def rows():
    return clustered(40, 20)


@pytest.fixture(scope="module")
def slopes(rows):
    return glmfit.logit("y ~ x + t + (1 + t | a)", rows, quadrature=1)


def averaged_mean(fit, link, rows, coef):
    """The first mean, over the rows and the effects of (1 + t | a), at any b."""
    likelihood = fit._model.maximum.likelihood
    root = likelihood.loadings.reported(coef[-3:])
    spread = np.linalg.norm(np.c_[np.ones(len(rows)), rows.t] @ root, axis=1)[:, None] * NODES
    fixed = coef[2] - rows[["x", "t"]] @ coef[:2] if fit.family is None else coef[0] + rows[["x", "t"]] @ coef[1:3]
    return (LINKS[link].inverse(fixed.to_numpy()[:, None] + spread) @ WEIGHTS).mean() / WEIGHTS.sum()


@pytest.mark.parametrize("variable", ["x", "t"])
@pytest.mark.parametrize(
    ("outcome", "family", "link"),
    [("y", "binomial", "logit"), ("count", "poisson", "log"), ("grade", None, "probit")],
)
def test_effects_are_integrated_and_count_the_error_of_the_variances(rows, variable, outcome, family, link):
    fit = fitted(f"{outcome} ~ x + t + (1 + t | a)", rows, family, link=link, quadrature=1)
    solution = fit._model.maximum.solution

    def mean(coef, **values):
        return averaged_mean(fit, link, rows.assign(**values), coef)

    def slope(coef):
        return np.diff([mean(coef, **{variable: rows[variable] + step}) for step in (-1e-4, 1e-4)])[0] / 2e-4

    for table, function in (
        (fit.marginal_effects(variable), slope),
        (fit.predictions(at={variable: 1.5}), lambda coef: mean(coef, **{variable: 1.5})),
        (fit.predictions(rows.head(1).drop(columns="a")), lambda coef: averaged_mean(fit, link, rows.head(1), coef)),
    ):
        changes = [function(solution.coef + s) - function(solution.coef - s) for s in 1e-3 * solution.factor.root]
        want = [function(solution.coef), np.linalg.norm(changes) / 2e-3]
        assert table.to_frame().loc[0, ["estimate", "std_error"]].tolist() == near(want, 1e-5)


def test_a_row_is_averaged_over_the_effects_that_are_not_known(rows):
    fit = glmfit.glm("count ~ (1 | a) + (1 | item)", rows, "poisson")
    modes = fit.random_effects().to_frame().query("level == 0")["estimate"].to_numpy()
    new = pd.DataFrame({"a": [0, 0, 999, np.nan], "item": [0, -1, 0, -1]})
    is_known = np.array([[1, 1], [1, 0], [0, 1], [0, 0]])
    want = np.exp(fit.params.iloc[0] + is_known @ modes + (1 - is_known) @ sds(fit) ** 2 / 2)
    assert fit.predict(new).to_numpy() == near(want)
    assert fit.predictions(new).to_frame()["estimate"].to_numpy() == near(want)
    assert fit.predict(new[[]].assign(other=1)).to_numpy() == near([want[3]] * 4)
    assert fit.residuals("response").to_numpy() == pytest.approx(rows["count"] - fit.predict(rows))


@pytest.mark.parametrize("held", range(3))
def test_a_profile_limit_is_where_the_likelihood_has_fallen(slopes, held):
    frame, likelihood = slopes.variance_components().to_frame(), slopes._model.maximum.likelihood
    undo = np.linalg.inv(likelihood.loadings.scaling)

    def fall(free, limit):
        first, second, rho = np.insert(free[3:], held, limit)
        root = undo @ [[first, 0], [second * rho, second * np.sqrt(1 - rho**2)]]
        lower = np.linalg.cholesky(root @ root.T)
        return 2 * (slopes.llf - likelihood.log_likelihood(np.append(free[:3], lower[np.tril_indices(2)])))

    start = np.append(slopes.params, np.delete(frame["estimate"], held))
    for limit in frame.loc[held, ["conf_low", "conf_high"]]:
        with np.errstate(all="ignore"):
            found = optimize.minimize(fall, start, (limit,), "Powell", options={"ftol": 1e-6})
        assert found.fun == pytest.approx(CRITICAL, abs=5e-3)


def test_the_measures_of_clustering(rows):
    fit = glmfit.logit("y ~ x + (1 | top/a)", rows)
    (outer, inner), table = sds(fit) ** 2, fit.intraclass_correlation()
    whole = outer + inner + np.pi**2 / 3
    assert cell(table, "estimate", group="top", term="intraclass correlation") == near(outer / whole)
    assert cell(table, "estimate", group="top:a", term="intraclass correlation") == near((outer + inner) / whole)
    ratio = np.exp(np.sqrt(2 * inner) * stats.norm.ppf(0.75))
    assert cell(table, "estimate", group="top:a", term="median odds ratio") == near(ratio)


def test_a_variance_is_tested_by_a_mixture(rows, slopes):
    plain, intercept = glmfit.logit("y ~ x + t", rows), glmfit.logit("y ~ x + t + (1 | a)", rows)
    test = glmfit.lr_test(plain, intercept)
    assert cell(test, "p_value") == near(stats.chi2.sf(2 * (intercept.llf - plain.llf), 1) / 2, 1e-4)
    # The small model is integrated again by the big one's rule.
    chi2 = 2 * (slopes.llf - glmfit.logit("y ~ x + t + (1 | a)", rows, quadrature=1).llf)
    assert cell(glmfit.lr_test(intercept, slopes), "p_value") == near(stats.chi2.sf(chi2, [1, 2]).mean(), 1e-4)
    independent = glmfit.logit("y ~ x + t + (1 + t || a)", rows, quadrature=1)
    chi2 = 2 * (slopes.llf - independent.llf)
    assert cell(glmfit.lr_test(independent, slopes), "p_value") == near(stats.chi2.sf(chi2, 1), 1e-4)
    with pytest.raises(ValueError, match=r"lacks sd\(Intercept\) of item"):
        glmfit.lr_test(glmfit.logit("y ~ x + t + (1 | item)", rows), slopes)
    assert slopes.aic == near(2 * 6 - 2 * slopes.llf)


def test_tests_of_fixed_terms_are_those_of_refits(rows, slopes):
    small = glmfit.logit("y ~ t + (1 + t | a)", rows, quadrature=1)
    want = 2 * (slopes.llf - small.llf)
    assert [cell(slopes.anova(), "statistic", term="x"), cell(glmfit.lr_test(small, slopes), "statistic")] == near(
        [want, want], 1e-5
    )
    crude = glmfit.crude_and_adjusted("y ~ x + t + (1 + t | a)", rows, quadrature=1)
    assert cell(crude, "estimate", term="t", model="crude") == near(np.exp(small.params["t"]), 1e-5)


def test_check_says_when_laplace_is_too_rough(rows):
    def status(fit):
        return cell(fit.check(), "status", check="integration")

    toenail = dataset("toenail")
    assert status(glmfit.logit(TOENAIL, toenail, quadrature=1)) == "attention"
    assert status(glmfit.logit(TOENAIL, toenail)) == status(glmfit.logit("y ~ (1 | a)", rows, quadrature=1)) == "ok"


def test_a_saved_model_has_groups_only_if_asked(rows, tmp_path):
    rows, path = rows.assign(a="clinic " + rows.a.astype(str)), tmp_path / "model.json"
    fit = glmfit.logit("y ~ x + (1 + log(w) | a)", rows, quadrature=1)
    fit.save(path)
    loaded = glmfit.load(path)
    assert "clinic" not in path.read_text()
    for call in (str, lambda fit: str(fit.variance_components()), lambda fit: str(fit.marginal_effects(new=rows))):
        assert call(loaded) == call(fit) == call(pickle.loads(pickle.dumps(fit)))
    with pytest.warns(glmfit.DataWarning, match="saved without its groups"):
        assert loaded.predict(rows).equals(fit.predict(rows.drop(columns="a")))
    with pytest.raises(glmfit.DataError, match="groups=True"):
        loaded.random_effects()
    fit.save(path, groups=True)
    assert glmfit.load(path).predict(rows).equals(fit.predict(rows))
    assert glmfit.load(path).random_effects().to_frame().equals(fit.random_effects().to_frame())


def test_imputations_are_pooled(rows, tmp_path):
    frames = glmfit.impute(rows[["y", "x", "a"]].assign(x=rows.x.mask(rows.index < 200)), m=3)
    pooled, each = glmfit.logit("y ~ x + (1 | a)", frames), [glmfit.logit("y ~ x + (1 | a)", one) for one in frames]
    assert sds(pooled) == near(np.mean(list(map(sds, each)), axis=0))
    effects = [cell(fit.marginal_effects(), "estimate") for fit in (pooled, *each)]
    assert effects[0] == near(np.mean(effects[1:]))
    pooled.save(tmp_path / "model.json")
    assert str(glmfit.load(tmp_path / "model.json").variance_components()) == str(pooled.variance_components())


def test_the_caterpillar_plot_has_a_panel_for_each_effect(slopes):
    pytest.importorskip("matplotlib")
    first, second = slopes.random_effects().plot().figure.axes
    modes = slopes.random_effects(term="t").to_frame().sort_values("estimate")
    assert second.lines[0].get_xdata().tolist() == modes["estimate"].tolist()
    assert [label.get_text() for label in second.get_yticklabels()] == list(map(str, modes["level"]))
    with pytest.raises(ValueError, match="group= and term="):
        slopes.random_effects().plot(first)
    assert len(slopes.check().plot().axes) >= 3


def test_a_right_model_looks_right_on_its_own_rows():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(1000), 4)
    rows = pd.DataFrame({"a": person, "x": rng.normal(size=4000)})
    rows["y"] = rng.logistic(size=4000) < rows.x + rng.normal(size=1000)[person]
    fit = glmfit.logit("y ~ x + (1 | a)", rows)
    assert cell(fit.calibration(), "estimate", term="slope") == pytest.approx(1, abs=0.05)
    bins = binned_residuals(fit._model, None, None)
    assert (bins["residual"].abs() > bins["reach"]).mean() < 0.1


def test_overdispersion_is_judged_given_the_groups(rows):
    poisson = rows.assign(count=np.random.default_rng(0).poisson(np.exp(np.sin(rows.a))))
    fits = (glmfit.glm("count ~ x + (1 | a)", frame, "poisson") for frame in (rows, poisson))
    assert [cell(fit.check(), "status", check="dispersion") for fit in fits] == ["attention", "ok"]


def test_what_would_mislead_about_groups_is_refused_or_said(rows, slopes):
    with pytest.raises(ValueError, match="cannot tell the groups of a apart"):
        slopes.predictions(rows, by="a")
    with pytest.raises(glmfit.DataError, match="Rename it"):
        slopes.predict(rows.rename(columns={"a": "A"}))
    both = glmfit.compare([glmfit.logit("y ~ x + t + (1 | a)", rows), slopes])
    assert "cannot be compared with those by quadrature" in " ".join(str(both).split())


@pytest.mark.parametrize(("outcome", "family"), [("y", "binomial"), ("count", "poisson")])
def test_under_firth_s_penalty_a_variance_of_zero_gains_nothing(rows, outcome, family):
    copies = pd.concat([rows.head(40).assign(a=k) for k in range(5)])
    plain, mixed = (glmfit.glm(f"{outcome} ~ x{terms}", copies, family, firth=True) for terms in ("", " + (1 | a)"))
    assert cell(glmfit.lr_test(plain, mixed), "statistic") == 0
    plain, mixed = (glmfit.glm(f"{outcome} ~ x{terms}", rows, family, firth=True) for terms in ("", " + (1 | a)"))
    assert cell(glmfit.lr_test(plain, mixed), "statistic") == near(2 * (mixed.llf - plain.llf), 0.01)


def test_a_pooled_variance_of_zero_has_an_interval(rows):
    copies = pd.concat([rows.head(40).assign(a=k) for k in range(5)], ignore_index=True)
    fit = glmfit.logit("y ~ x + (1 | a)", [copies.assign(x=copies.x.mask(copies.index == 0, x)) for x in (-1, 0, 1)])
    estimate, low, high = fit.variance_components().to_frame().loc[0, ["estimate", "conf_low", "conf_high"]]
    assert estimate == low == 0 < high < 1
