import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.optimize import minimize_scalar

import glmfit
from glmfit import DataError
from tests.support import cell, dataset, near

STRUCTURES = ["exchangeable", "ar1", "unstructured"]
MODELS = {
    "logit": {},
    "probit": {"link": "probit"},
    "poisson": {"formula": "count ~ x + arm", "family": "poisson", "exposure": "years"},
    "gaussian": {"formula": "score ~ x + arm", "family": "gaussian"},
    "gamma": {"formula": "cost ~ x + arm", "family": "gamma"},
    "weighted": {"prob_weights": "weight"},
}


@pytest.fixture
def visits():
    return dataset("visits")


def gee(rows, structure, formula="event ~ x + arm", family="binomial", **options):
    time = {"time": "visit"} if structure in ("ar1", "unstructured") else {}
    return glmfit.glm(formula, rows, family, correlation=structure, **{"cluster": "id", **time, **options})


def results(fit):
    return [*fit.params, *fit.bse, *fit.pvalues, fit.qic]


def by_cluster(fit, rows, outcome, precision=1):
    """Each cluster's times, Pearson residuals, and derivatives of the mean in the same units."""
    eta = fit.predict(scale="link").to_numpy()
    mu, slope = fit.family.link.curve(eta)
    spread = np.sqrt(fit.family.variance(mu) / np.asarray(precision))
    z = fit.design_matrix()[fit.params.index].to_numpy() * (slope / spread)[:, None]
    residuals = (np.asarray(outcome) - mu) / spread
    return [(rows.visit.to_numpy()[at], residuals[at], z[at]) for at in rows.groupby("id").indices.values()]


def pairs_of(clusters):
    """For each pair of rows within a cluster: the two times, and the residuals' product over the dispersion."""
    dispersion = np.mean(np.concatenate([r for _, r, _ in clusters]) ** 2)
    found = [(t[j], t[k], r[j] * r[k] / dispersion) for t, r, _ in clusters for k in range(len(t)) for j in range(k)]
    return pd.DataFrame(found, columns=["first", "second", "product"])


def whitened(fit, clusters):
    for times, residuals, z in clusters:
        root = fractional_matrix_power(fit.working_correlation.loc[times, times].to_numpy(), -0.5)
        yield root @ residuals, root @ z


@pytest.mark.parametrize("structure", ["independence", *STRUCTURES])
@pytest.mark.parametrize("model", MODELS)
def test_results_are_geepacks(visits, model, structure):
    if structure == "unstructured":
        visits = visits[visits.visit == visits.groupby("id").cumcount() + 1]
    fit = gee(visits, structure, vcov="CR0", **MODELS[model])
    matrix = fit.working_correlation.to_numpy()
    alpha = matrix[np.triu_indices(4, 1)] if structure == "unstructured" else matrix[0, 1:2]
    found = {"params": fit.params, "bse": fit.bse, "alpha": alpha, "qic": [fit.qic]}
    wanted = dataset("gee_values").query("model == @model and structure == @structure").groupby("name").value
    assert len(wanted)
    for name, values in wanted:
        assert list(found[name]) == near(values.tolist(), 5e-6), name


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize(
    ("outcome", "family", "link", "weights"),
    [
        ("event", "binomial", "cloglog", None),
        ("event", "binomial", "cauchit", None),
        ("event", "binomial", "log", None),
        ("event", "binomial", "identity", None),
        ("successes", "binomial", None, "trials"),
        ("successes", "quasibinomial", None, "trials"),
        ("count", "negative_binomial", None, None),
        ("count", "quasipoisson", "sqrt", None),
        ("count", glmfit.Tweedie(1.5), None, None),
        ("cost", "inverse_gaussian", "log", "var_weights"),
    ],
)
def test_the_equations_and_moments_hold_with_gaps(visits, structure, outcome, family, link, weights):
    visits["successes"] = np.minimum(visits["count"], visits.years)
    options = {weights: "years"} if weights else {}
    fit = gee(visits, structure, f"{outcome} ~ x + arm", family, link=link, **options)
    y = visits[outcome] / (visits.years if weights == "trials" else 1)
    clusters = by_cluster(fit, visits, y, visits.years if weights else 1)
    assert np.abs(sum(r @ z for r, z in whitened(fit, clusters))).max() < 1e-5
    pairs, matrix = pairs_of(clusters), fit.working_correlation
    if structure == "exchangeable":
        assert matrix.loc[1, 2] == near(pairs["product"].mean())
    elif structure == "ar1":
        lags = pairs.second - pairs["first"]
        assert abs((lags * matrix.loc[1, 2] ** lags) @ (pairs["product"] - matrix.loc[1, 2] ** lags)) < 1e-6
    else:
        means = pairs.groupby(["first", "second"])["product"].mean()
        assert [matrix.loc[pair] for pair in means.index] == near(means.tolist())


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("vcov", [None, "CR0", "CR1", "CR3"])
def test_errors_are_those_of_a_linear_model_on_whitened_rows(visits, structure, vcov):
    fit = gee(visits, structure, vcov=vcov)
    residuals, z = map(np.concatenate, zip(*whitened(fit, by_cluster(fit, visits, visits.event))))
    rows = pd.DataFrame(z, columns=list("abc")).assign(y=z @ fit.params + residuals, id=visits.id)
    linear = glmfit.glm("y ~ 0 + a + b + c", rows, "gaussian", cluster="id", vcov=vcov)
    assert [*fit.bse, *fit.pvalues] == near([*linear.bse, *linear.pvalues])


@pytest.mark.parametrize("structure", STRUCTURES)
def test_order_labels_missing_values_and_blocks_change_nothing(visits, structure, monkeypatch):
    wanted = results(gee(visits, structure))
    spoilt = pd.concat([visits, visits.head(3).assign(x=np.nan), visits.head(3).assign(id=np.nan)], ignore_index=True)
    spoilt = spoilt.sample(frac=1, random_state=0).assign(ward=lambda d: d.id // 9, bed=lambda d: (d.id % 9).map(str))
    monkeypatch.setattr("glmfit.models.gee.clusters._BLOCK_ROWS", 30)
    assert results(gee(spoilt, structure)) == near(wanted)
    assert results(gee(spoilt, structure, cluster="ward:bed")) == near(wanted)


@pytest.mark.parametrize("structure", ["ar1", "unstructured"])
@pytest.mark.parametrize(
    "recode",
    [
        lambda visit: visit * 0.1 - 7,
        lambda visit: visit + 2**60,
        lambda visit: (visit * 60 - 150).astype(np.int8),
        lambda visit: pd.to_datetime(visit * 7, unit="D"),
        lambda visit: pd.to_datetime(visit * 7, unit="D").dt.date,
        lambda visit: pd.to_datetime(visit, unit="h", utc=True),
        lambda visit: pd.to_timedelta(visit, unit="s"),
        lambda visit: pd.to_datetime(visit * 31, unit="D").dt.to_period("M"),
        lambda visit: pd.Categorical.from_codes(visit, ["unused", "z", "y", "b", "c"], ordered=True),
    ],
)
def test_times_of_any_type_and_unit_give_one_fit(visits, structure, recode, tmp_path):
    visits = visits.sample(frac=1, random_state=1)
    fit, wanted = gee(visits, structure, time=recode(visits.visit)), gee(visits, structure)
    assert results(fit) == near(results(wanted))
    assert fit.working_correlation.to_numpy() == near(wanted.working_correlation.to_numpy())
    fit.save(tmp_path / "fit.json")
    assert glmfit.load(tmp_path / "fit.json").working_correlation.equals(fit.working_correlation)


def test_an_unused_category_is_a_gap(visits):
    rows = visits.query("visit != 3")
    fit = gee(rows, "ar1", time=pd.Categorical(rows.visit, [1, 2, 3, 4], ordered=True))
    assert results(fit) == near(results(gee(rows, "ar1")))
    assert fit.working_correlation.loc[2, 4] == near(fit.working_correlation.loc[1, 2] ** 2)


def test_ar1_in_continuous_time_is_the_least_squares_fit(visits):
    visits["visit"] += np.random.default_rng(0).uniform(0, 0.9, len(visits))
    fit = gee(visits, "ar1", **MODELS["gaussian"])
    pairs = pairs_of(by_cluster(fit, visits, visits.score))
    lags, shown = pairs.second - pairs["first"], fit.working_correlation
    best = minimize_scalar(lambda a: ((pairs["product"] - a**lags) ** 2).sum(), bounds=(0, 1), options={"xatol": 1e-10})
    assert shown.iloc[0].tolist() == near((best.x**shown.columns).tolist(), 1e-5)


def test_ar1_is_negative_only_on_a_regular_grid(visits):
    flipped = visits.assign(score=visits.score * (-1) ** visits.visit, sign=(-1) ** visits.visit)
    fit = gee(flipped, "ar1", "score ~ 0 + sign + sign:x", "gaussian")
    plain = gee(visits, "ar1", "score ~ x", "gaussian")
    assert results(fit) == near(results(plain))
    assert fit.working_correlation.loc[1, 2] == near(-plain.working_correlation.loc[1, 2])
    uneven = gee(flipped, "ar1", "score ~ 0 + sign + sign:x", "gaussian", time=visits.visit**1.1)
    assert (uneven.working_correlation.to_numpy() == np.eye(4)).all()


def test_ar1_sees_a_correlation_that_only_the_shortest_gaps_have(visits):
    visits["sign"] = np.where(visits.visit == 3, -1, 1)
    visits["score"] *= visits.sign
    fit = gee(visits, "ar1", "score ~ 0 + sign", "gaussian", time=visits.visit.map({1: 0, 2: 1, 3: 100, 4: 200}))
    pairs = pairs_of(by_cluster(fit, visits, visits.score))
    assert fit.working_correlation.loc[0, 1] == near(pairs.query("second == 2")["product"].mean())


def test_times_that_differ_only_by_rounding_are_refused(visits):
    with pytest.raises(DataError, match="closest times"):
        gee(visits, "ar1", time=visits.visit.map({1: 0.3, 2: 0.1 * 3, 3: 1, 4: 2}))


def test_times_that_never_meet_have_no_correlation(visits):
    fit = gee(visits.query("visit != 1 + 3 * (id % 2)"), "unstructured")
    assert np.argwhere(fit.working_correlation.isna()).tolist() == [[0, 3], [3, 0]]


def test_frequencies_repeat_rows_within_their_cluster(visits):
    repeated = visits.loc[visits.index.repeat(visits.years)]
    for options in ({}, {"firth": True}, {"prob_weights": "weight"}):
        fit = gee(visits, "exchangeable", freq_weights="years", **options)
        assert results(fit) == near(results(gee(repeated, "exchangeable", **options)))


@pytest.mark.parametrize("structure", STRUCTURES)
def test_qic_changes_with_the_outcomes_units_only_by_a_factor(visits, structure):
    small, large = (gee(visits, structure, f"I(score * {k}) ~ x", "gaussian") for k in (1, 1000))
    assert large.qic == near(small.qic * 1000**2)


def test_a_large_mean_and_an_aliased_column_leave_the_slopes(visits):
    with pytest.warns(glmfit.DataWarning, match="Aliased"):
        fit = gee(visits, "ar1", "I(score + 1e7) ~ I(x + 1e6) + arm + I(2 * (arm == 'b'))", "gaussian")
    plain = gee(visits, "ar1", **MODELS["gaussian"])
    assert [*fit.params.dropna()[1:], *fit.bse.dropna()[1:]] == near([*plain.params[1:], *plain.bse[1:]], 1e-5)


class TestSeparation:
    @pytest.fixture
    def rows(self, visits):
        return visits.assign(rare=(visits.event == 1) & (visits.id % 7 == 0))

    @pytest.mark.parametrize("structure", STRUCTURES)
    def test_the_penalty_is_half_the_log_determinant_of_the_information(self, rows, structure):
        with pytest.warns(glmfit.SeparationWarning, match="rare"):
            fit = gee(rows, structure, "event ~ x + rare", firth=True)
        x, matrix = fit.design_matrix()[fit.params.index].to_numpy(), fit.working_correlation

        def penalty(params):
            z = x * (0.5 / np.cosh(x @ params / 2))[:, None]
            clusters = [(rows.visit[at], z[at]) for at in rows.groupby("id").indices.values()]
            return np.linalg.slogdet(sum(z.T @ np.linalg.solve(matrix.loc[t, t], z) for t, z in clusters))[1] / 2

        gradient = [(penalty(fit.params + h) - penalty(fit.params - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
        score = sum(r @ z for r, z in whitened(fit, by_cluster(fit, rows, rows.event)))
        assert np.abs(score + gradient).max() < 1e-5

    def test_the_fallback_keeps_the_slopes_and_matches_the_mean(self, rows):
        with pytest.warns(glmfit.SeparationWarning, match="Firth's penalised estimating equations"):
            fit, firth = (gee(rows, "ar1", "event ~ x + rare", firth=firth) for firth in ("auto", True))
        assert [*fit.params[1:], *fit.bse[1:]] == near([*firth.params[1:], *firth.bse[1:]])
        assert (fit.method, fit.predict().mean()) == ("firth", near(rows.event.mean()))
        assert "likelihood" not in f"{fit.odds_ratios()}".split("Firth")[-1]

    @pytest.mark.parametrize("options", [{"firth": False}, {"family": "quasibinomial"}])
    def test_without_the_penalty_it_is_an_error(self, rows, options):
        with pytest.raises(DataError, match=r"rare.*no limit"):
            gee(rows, "exchangeable", "event ~ x + rare", **options)

    @pytest.mark.parametrize("firth", ["auto", False])
    def test_independence_is_the_plain_clustered_fit(self, rows, firth):
        with pytest.warns(glmfit.SeparationWarning):
            fit = gee(rows, "independence", "event ~ x + rare", firth=firth)
            plain = glmfit.logit("event ~ x + rare", rows, cluster="id", firth=firth)
        assert [*fit.params, *fit.bse] == near([*plain.params, *plain.bse])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"correlation": "exchangable"}, "exchangeable"),
        ({"correlation": "exchangeable", "cluster": None}, "Name them with cluster="),
        ({"correlation": "exchangeable", "cluster": ["id", "visit"]}, "one way"),
        ({"correlation": "exchangeable", "time": "visit"}, "time= belongs"),
        ({"time": "visit"}, "time= belongs"),
        ({"correlation": "ar1"}, "Give time="),
        ({"correlation": "ar1", "time": "years"}, "repeats within a cluster"),
        ({"correlation": "ar1", "time": "label"}, "without an order"),
        ({"correlation": "ar1", "time": "endless"}, "infinite"),
        ({"correlation": "ar1", "time": "visit", "freq_weights": "years"}, "freq_weights="),
        ({"correlation": "unstructured", "time": "row"}, "at most 50"),
        ({"correlation": "exchangeable", "prob_weights": "years"}, "differs within a cluster"),
        ({"correlation": "exchangeable", "prob_weights": "weight", "trials": "years"}, "with trials"),
        ({"correlation": "exchangeable", "cluster": "row"}, "one row"),
        ({"correlation": "exchangeable", "cluster": "same"}, "one cluster"),
        ({"correlation": "exchangeable", "bread": "observed"}, "bread="),
        ({"correlation": "exchangeable", "solver": "lbfgs"}, "solver="),
        ({"correlation": "exchangeable", "max_iter": 1}, "did not converge"),
    ],
)
def test_what_cannot_be_honoured_is_refused(visits, options, words):
    rows = visits.assign(label=visits.visit.map(str), row=visits.index, same=1, endless=visits.visit.replace(4, np.inf))
    with pytest.raises(ValueError, match=words):
        glmfit.logit("event ~ x", rows, **{"cluster": "id", **options})


@pytest.mark.parametrize("structure", STRUCTURES)
def test_a_correlation_above_one_is_refused(structure):
    rows = pd.DataFrame({"id": [0, 0, 1, 1, 2, 3], "visit": [1, 2, 1, 2, 1, 2], "y": [5, 5, -5, -5, 0.1, -0.1]})
    with pytest.raises(DataError, match="not positive definite"):
        gee(rows, structure, "y ~ 1", "gaussian")


def test_equations_that_do_not_converge_give_no_estimates(visits):
    with pytest.raises(DataError, match="did not converge in 2 iterations"):
        gee(visits, "unstructured", start=gee(visits, "independence"), max_iter=2)


def test_a_perfect_fit_has_no_correlation_and_no_penalty(visits):
    with pytest.raises(DataError, match="every row exactly"):
        gee(visits.assign(y=1), "exchangeable", "y ~ 1", "poisson")
    with warnings.catch_warnings(action="ignore"):
        assert gee(visits.assign(y=1), "independence", "y ~ 1", "poisson").qic == near(2 * len(visits))


def test_dask_is_refused(visits):
    frame = pytest.importorskip("dask.dataframe").from_pandas(visits, npartitions=2)
    with pytest.raises(NotImplementedError, match="GEE"):
        gee(frame, "exchangeable")


@pytest.mark.parametrize("structure", ["exchangeable", "ar1"])
def test_memory_does_not_grow_with_the_square_of_a_cluster(structure):
    rng, cluster = np.random.default_rng(0), np.repeat(range(4), 10_000)
    rows = pd.DataFrame({"id": cluster, "visit": range(40_000), "x": rng.normal(size=40_000)})
    rows["y"] = rng.normal(size=40_000) + cluster / 10
    tracemalloc.start()
    shown = gee(rows, structure, "y ~ x", "gaussian").working_correlation
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6 and len(shown) <= 50


class TestFit:
    @pytest.fixture
    def fit(self, visits):
        return gee(visits.assign(id="person-" + visits.id.map(str)), "ar1")

    def test_the_summary_says_what_was_fitted(self, fit):
        text = str(fit)
        assert f"AR(1), {fit.working_correlation.loc[1, 2]:.3g} at a distance of 1" in text
        assert "population-averaged" in text and "70 clusters of 1 to 4 rows" in text
        assert "likelihood" not in text and fit.method == "gee"

    def test_tables_use_its_estimates_and_errors(self, fit):
        assert cell(fit.odds_ratios(), "conf_low", term="x") == near(np.exp(fit.conf_int().conf_low["x"]))
        assert cell(fit.anova(), "p_value", term="x") == near(fit.pvalues["x"])

    def test_nothing_is_computed_from_a_likelihood(self, fit, visits):
        assert np.isnan([fit.llf, fit.llnull, fit.aic, fit.bic, fit.deviance, fit.null_deviance]).all()
        calls = [
            fit.validate,
            fit.influence,
            fit.correct_intercept,
            lambda: fit.anova("lr"),
            lambda: fit.anova("score"),
        ]
        calls += [lambda: fit.conf_int(ci="profile"), lambda: glmfit.lr_test(gee(visits, "ar1", "event ~ x"), fit)]
        for call in [*calls, lambda: fit.treatment_effect("arm")]:
            with pytest.raises(ValueError, match=r"not available.*GEE"):
                call()
        with pytest.raises(ValueError, match="needs a GEE fit"):
            _ = glmfit.logit("event ~ x", visits, cluster="id").qic

    def test_a_trend_is_tested_by_gee_too(self, visits):
        trend = gee(visits, "ar1", "event ~ x + C(visit)").trend_test("visit").to_frame()
        assert trend.p_value.item() == near(gee(visits, "ar1", "event ~ x + visit").pvalues["visit"])

    def test_subgroups_are_fitted_by_gee_too(self, visits):
        visits["late"] = visits.visit > 2
        found = gee(visits, "ar1", "event ~ arm + late").subgroups("arm", ["late"])
        wanted = gee(visits, "ar1", "event ~ arm * late").odds_ratios("arm", by="late")
        assert found.to_frame().conf_low.tolist() == near(wanted.to_frame().conf_low.tolist())

    def test_linearity_finds_a_curve(self, visits):
        curved = visits.assign(score=visits.score + visits.x**2)
        straight, bent = (gee(rows, "ar1", **MODELS["gaussian"]).linearity() for rows in (visits, curved))
        assert cell(bent, "p_value", term="x") < 1e-4 < 0.05 < cell(straight, "p_value", term="x")

    def test_it_is_saved_without_labels_and_pickled(self, fit, visits, tmp_path):
        fit.save(tmp_path / "fit.json")
        assert "person-" not in (tmp_path / "fit.json").read_text()
        new = visits[["x", "arm"]]
        for copy in (glmfit.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
            assert (str(copy), copy.qic) == (str(fit), fit.qic)
            assert copy.predict(new).equals(fit.predict(new))


@pytest.mark.parametrize("seed", [53, 78, 102, 146])
def test_steps_that_run_away_are_not_taken_for_a_solution(seed):
    # The outcome is constant within clusters, so the correlation nears 1. These once ended in coefficients of 1e5.
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(30), 5)
    traits = rng.normal(size=(30, 2))
    y = (2 * traits[:, 0] + rng.logistic(size=30) > 1.5)[site]
    rows = pd.DataFrame({"site": site, "y": y, "x": traits[site, 0] + 0.3 * rng.normal(size=150), "z": traits[site, 1]})
    with pytest.raises(DataError, match="did not converge"):
        glmfit.logit("y ~ x + z", rows, cluster="site", correlation="exchangeable")
