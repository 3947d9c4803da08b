"""CR2 and CR3, against their definitions with matrices of the size of the data."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glmfit
from glmfit.covariance import bias_reduced, cluster
from tests.support import cell, dataset, near, simulated

DATA = simulated(240).assign(site=lambda d: d.site**2 // 25, many=lambda d: d.index % 36, wave=lambda d: d.index % 7)


class Textbook:
    """Pustejovsky and Tipton (2018), for a logit's last IRLS step."""

    def __init__(self, fit, y, clusters, power=0.5):
        risk = fit.predict().to_numpy()
        x = fit.design_matrix()[fit.params.index].to_numpy() * np.sqrt(risk * (1 - risk))[:, None]
        residuals = (np.asarray(y) - risk) / np.sqrt(risk * (1 - risk))
        self.bread = np.linalg.inv(x.T @ x)
        remainder = np.eye(len(x)) - x @ self.bread @ x.T
        self.maps = []
        for rows in pd.Series(range(len(x))).groupby(np.asarray(clusters)).groups.values():
            values, axes = np.linalg.eigh(remainder[np.ix_(rows, rows)])
            adjustment = axes * np.where(values > 1e-8, np.abs(values) + 1e-300, np.inf) ** -power @ axes.T
            self.maps.append((self.bread @ x[rows].T @ adjustment, rows))
        self.covariance = sum(np.outer(m @ residuals[rows], m @ residuals[rows]) for m, rows in self.maps)
        self.maps = np.array([m @ remainder[rows] for m, rows in self.maps])

    def df(self, rows):
        p = np.linalg.solve(np.linalg.cholesky(rows @ self.bread @ rows.T), rows) @ self.maps
        products = np.einsum("gsi,hti->gsht", p, p, optimize=True)
        total = np.einsum("gsht,gths->", products, products) + np.einsum("gshs,gtht->", products, products)
        return len(rows) * (len(rows) + 1) / total


CASES = {
    "few, unequal": ("y ~ x + z + g", "site"),
    "smaller than the model": ("y ~ x * g + z * h", "many"),
    "wide": ("y ~ x * C(wave) + z * g", "site"),
    "wide, many": ("y ~ x * C(wave) + z * g", "many"),
}


@pytest.mark.parametrize("case", CASES)
def test_errors_and_tests_equal_the_textbook(case):
    formula, by = CASES[case]
    fit = glmfit.logit(formula, DATA, cluster=by)
    want, units = Textbook(fit, DATA.y, DATA[by]), np.eye(len(fit.params))
    assert fit.cov_params().to_numpy() == pytest.approx(want.covariance, rel=1e-6, abs=1e-10)
    assert list(fit.coefficients().to_frame()["df"]) == near([want.df(row[None]) for row in units])
    rows = np.array([units[1] - units[3], units[2], units[4]])
    wishart, gaps = want.df(rows), rows @ fit.params
    f = gaps @ np.linalg.solve(rows @ want.covariance @ rows.T, gaps) * (wishart - 2) / (3 * wishart)
    assert cell(fit.wald_test(rows), "p_value") == near(stats.f.sf(f, 3, wishart - 2))
    jackknife = glmfit.logit(formula, DATA, cluster=by, vcov="CR3")
    assert list(jackknife.bse**2) == near(list(Textbook(fit, DATA.y, DATA[by], 1).covariance.diagonal()))


def test_values_from_club_sandwich():
    fit = glmfit.logit("use ~ age + urban + livch", dataset("contraception"), cluster="district")
    assert [fit.bse["age"], fit.pvalues["age"]] == near([0.006913507998, 0.0012505394456], 1e-4)
    assert cell(fit.anova(), "p_value", term="livch") == near(2.1689452802e-07, 1e-4)


def test_predictions_and_effects_have_their_own_degrees_of_freedom():
    fit = glmfit.logit("y ~ x + z + g", DATA, cluster="site")
    want, x, risk = (
        Textbook(fit, DATA.y, DATA.site),
        fit.design_matrix()[fit.params.index].to_numpy(),
        fit.predict().to_numpy(),
    )
    assert list(fit.predictions(DATA[:3]).to_frame()["df"]) == near([want.df(row[None]) for row in x[:3]])
    gradient = fit.params["x"] * (risk * (1 - risk) * (1 - 2 * risk)) @ x
    gradient[fit.params.index.get_loc("x")] += risk @ (1 - risk)
    assert cell(fit.marginal_effects("x"), "df") == near(want.df(gradient[None]))


def test_cluster_dummies_leave_the_others_as_they_are():
    frame = DATA.assign(site=DATA.wave)
    with pytest.warns(glmfit.DataWarning, match="A single cluster"):
        fit = glmfit.logit("y ~ x + z + C(site)", frame, cluster="site")
    want, j = Textbook(fit, frame.y, frame.site), fit.params.index.get_loc("x")
    assert fit.bse["x"] ** 2 == near(want.covariance[j, j])
    assert cell(fit.coefficients(), "df", term="x") == near(want.df(np.eye(len(fit.params))[[j]]))


@pytest.mark.parametrize("vcov", ["CR1", "CR2", "CR3"])
def test_a_dummy_for_one_of_few_clusters_keeps_the_model_variance(vcov):
    frame, formula = DATA.assign(site=DATA.index % 3), "y ~ x + z + g + I(site == 0)"
    with pytest.warns(glmfit.DataWarning, match="A single cluster"):
        fit = glmfit.logit(formula, frame, cluster="site", vcov=vcov)
    assert fit.bse["I(site == 0)[T.True]"] > 0.75 * glmfit.logit(formula, frame).bse["I(site == 0)[T.True]"]


MODELS = {
    "probit": lambda frame, **options: glmfit.glm("y ~ x + g", frame, "binomial", "probit", **options),
    "multinomial": lambda frame, **options: glmfit.multinomial("g ~ x + h", frame, **options),
    "one_vs_rest": lambda frame, **options: glmfit.one_vs_rest("g ~ x + h", frame, **options),
    "ordinal": lambda frame, **options: glmfit.ordinal("w ~ x + g", frame, **options),
}


@pytest.mark.parametrize("by", ["site", "many"])
@pytest.mark.parametrize("name", MODELS)
def test_frequencies_and_dask_change_nothing(name, by):
    times = DATA.index % 3 + 1
    want = MODELS[name](DATA.loc[DATA.index.repeat(times)], cluster=by).pvalues
    for frame in (DATA.assign(times=times), dd.from_pandas(DATA.assign(times=times), 4)):
        assert list(MODELS[name](frame, cluster=by, freq_weights="times").pvalues) == near(list(want), 1e-5)


@pytest.mark.parametrize("model", [glmfit.multinomial, glmfit.one_vs_rest])
def test_two_classes_are_a_logit(model):
    want = glmfit.logit("y ~ x + g", DATA, cluster="site").pvalues
    assert list(model("y ~ x + g", DATA, cluster="site").pvalues[-len(want) :]) == near(list(want))


def test_matched_pairs_are_a_logit_of_differences():
    cases, controls = DATA[:120], DATA[120:].set_index(DATA.index[:120])
    pairs = pd.concat([cases.assign(y=1), controls.assign(y=0, site=cases.site)]).reset_index(names="pair")
    signs = np.resize([1, -1], 120)
    differences = (cases[["x", "z"]] - controls[["x", "z"]]).mul(signs, axis=0).assign(y=signs > 0, site=cases.site)
    want = glmfit.logit("y ~ 0 + x + z", differences, cluster="site").pvalues
    assert list(glmfit.conditional_logit("y ~ x + z", pairs, "pair", cluster="site").pvalues) == near(list(want))


def test_very_many_clusters_are_within_a_thousandth(monkeypatch):
    frame = simulated(40_000).assign(person=lambda d: np.minimum(d.index // 3, 12_000))
    frame["rare"] = (frame.person % 100 == 1) * 1
    quick = glmfit.logit("y ~ x + z + rare", frame, cluster="person").coefficients().to_frame()
    monkeypatch.setattr(bias_reduced, "_ADJUSTED_IN_ALL", 10**6)
    exact = glmfit.logit("y ~ x + z + rare", frame, cluster="person").coefficients().to_frame()
    assert list(quick.conf_high - quick.estimate) == near(list(exact.conf_high - exact.estimate), 1e-3)


def test_past_its_limit_the_default_is_cr1_and_says_so(monkeypatch):
    for module in (bias_reduced, cluster):
        monkeypatch.setattr(module, "MOST_SHARE_VALUES", 10)
    assert "too large for CR2" in " ".join(str(glmfit.logit("y ~ x", DATA, cluster="site")).split())
    with pytest.raises(glmfit.DataError, match="vcov='CR1'"):
        glmfit.logit("y ~ x", DATA, cluster="site", vcov="CR2")


def test_a_crossing_is_one_column_of_pairs(tmp_path):
    crossed = glmfit.logit("y ~ x", DATA, cluster="site:h")
    joined = glmfit.logit("y ~ x", DATA, cluster=DATA.site.astype(str) + DATA.h)
    assert list(crossed.pvalues) == near(list(joined.pvalues))
    assert crossed.roc(DATA).to_frame().equals(crossed.roc().to_frame())
    assert "site:h" in str(crossed)


def test_the_observed_bread():
    fit = MODELS["probit"](DATA, cluster="site", vcov="CR0", bread="observed")
    fisher, observed = (MODELS["probit"](DATA, vcov=kind).cov_params().to_numpy() for kind in ("fisher", "observed"))
    change = observed @ np.linalg.inv(fisher)
    plain = MODELS["probit"](DATA, cluster="site", vcov="CR0").cov_params().to_numpy()
    assert fit.cov_params().to_numpy() == pytest.approx(change @ plain @ change.T, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vcov": "CR2"}, "Give cluster="),
        ({"vcov": "CR2", "cluster": ["site", "many"]}, "one way"),
        ({"vcov": "HC3", "cluster": "site"}, "'CR0' to 'CR3'"),
        ({"bread": "observed"}, "vcov='observed'"),
        ({"cluster": "site:nothing"}, "nothing"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        glmfit.logit("y ~ x", DATA, **options)


@pytest.mark.parametrize("terms", ["g", "x * C(wave) + z * g", "C(many) + bs(u, df=4)"])
def test_a_saved_model_keeps_its_degrees_of_freedom(terms, tmp_path):
    frame = simulated(1500).assign(many=lambda d: d.index % 36, wave=lambda d: d.index % 7)
    fit = glmfit.logit(f"y ~ x + {terms}", frame, cluster="site")
    fit.save(tmp_path / "model.json")
    loaded = glmfit.load(tmp_path / "model.json")
    assert [str(loaded), str(loaded.ratios()), str(loaded.anova())] == [str(fit), str(fit.ratios()), str(fit.anova())]
    want = fit.predictions(frame[:4]).to_frame().conf_low
    if len(fit.params) <= 30:
        assert list(loaded.predictions(frame[:4]).to_frame().conf_low) == near(list(want))
    else:
        with pytest.warns(glmfit.DataWarning, match="too wide"):
            assert list(loaded.predictions(frame[:4]).to_frame().conf_low) == near(list(want), 0.05)


@pytest.mark.parametrize("most_paired", [20, 500])
def test_a_joint_test_has_the_same_df_from_moments_as_from_pairs(monkeypatch, most_paired):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(900, 20))).add_prefix("x")
    formula = "y ~ " + " + ".join(data)
    fit = glmfit.logit(formula, data.assign(y=rng.integers(2, size=900), g=rng.integers(90, size=900)), cluster="g")
    monkeypatch.setattr("glmfit.covariance.satterthwaite._MOST_PAIRED", most_paired)
    by_moments = fit.wald_test("x0 = 0, x1 = 0, x2 = x3").to_frame()
    monkeypatch.setattr("glmfit.covariance.satterthwaite._MOST_MOMENTS", 0)
    pd.testing.assert_frame_equal(fit.wald_test("x0 = 0, x1 = 0, x2 = x3").to_frame(), by_moments, rtol=1e-10)
