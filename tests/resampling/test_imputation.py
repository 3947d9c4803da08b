"""Chained equations: what they keep, what they refuse, and that they recover what the complete data say."""

import pickle
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import glmfit
from glmfit.resampling.imputation import chain
from tests.support import dataset, near, simulated


def masked(rows, names, share=0.2):
    rng = np.random.default_rng(99)
    return rows.assign(**{name: rows[name].mask(rng.random(len(rows)) < share) for name in names})


def words(printed):
    return " ".join(str(printed).split())


def gap_in_errors(fit, complete):
    return ((fit.params - complete.params).abs() / fit.bse).max()


@pytest.fixture
def typed(data):
    columns = {
        "single": data.x.astype("float32"),
        "nullable": (10 * data.u).astype(int).astype("Int8"),
        "arrow": data.z.astype("float64[pyarrow]") + data.u,
        "text": data.g.astype("string"),
        "object": data.h.astype(object),
        "boolean": (data.flag == 1).astype("boolean"),
        "truth": (data["size"] > 1).astype(object),
        "ordered": pd.Categorical.from_codes(data.w - 1, ["low", "mid", "high", "unused"], ordered=True),
    }
    rows = masked(pd.DataFrame(columns), columns).assign(y=data.y)
    return rows.set_axis(list("ab") * 150)


@pytest.mark.parametrize("has_model", [False, True])
def test_types_and_observed_values_are_kept(typed, has_model):
    before = typed.copy()
    model = glmfit.logit("y ~ single + nullable + arrow + text", typed) if has_model else None
    imputed = glmfit.impute(typed, m=3, model=model)
    for one in imputed:
        assert one.notna().all().all() and one.dtypes.equals(typed.dtypes) and one.index.equals(typed.index)
        for name, is_there in typed.notna().items():
            assert one[name][is_there].equals(typed[name][is_there])
            if not has_model:
                assert set(one[name]) == set(typed[name].dropna())
    assert typed.equals(before)
    methods = imputed.summary().to_frame().set_index("variable")["method"]
    assert methods[["text", "boolean", "ordered"]].tolist() == ["multinomial", "logistic", "ordinal logistic"]
    fit, by_list = (glmfit.logit("y ~ .", given) for given in (imputed, list(imputed)))
    assert fit.params.tolist() == near(by_list.params.tolist(), 1e-9)


def test_other_kinds_of_frame_and_blank_labels(data):
    import polars as pl
    import pyarrow as pa

    rows = masked(data[["y", "x", "g"]], ["x", "g"])
    expected = glmfit.impute(rows, m=2)[1]
    for given in (pl.from_pandas(rows), pa.Table.from_pandas(rows), dict(rows), rows.assign(g=rows.g.fillna(" "))):
        assert glmfit.impute(given, m=2)[1].to_dict("list") == expected.to_dict("list")


def test_the_frames_share_nothing_with_the_data_or_each_other(data):
    rows = masked(data, ["x"])
    imputed = glmfit.impute(rows, m=2)
    expected, changed = imputed[0], imputed[0]
    rows.loc[:, "z"] = changed.loc[:, "z"] = 0.0
    assert imputed[0].equals(expected) and pickle.loads(pickle.dumps(imputed))[0].equals(expected)
    assert len(imputed[1:]) == 1 and imputed[1:][0].equals(imputed[-1])


def test_memory_is_not_a_copy_for_each_imputation():
    rows = masked(pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 10))).add_prefix("x"), ["x0"], 0.05)
    glmfit.impute(rows[:100], m=1)
    tracemalloc.start()
    imputed = glmfit.impute(rows, m=40, sweeps=1)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(imputed) == 40 and held < 1.5 * rows.memory_usage().sum()


@pytest.mark.parametrize("has_model", [False, True])
def test_the_seed_decides_and_the_threads_do_not(data, monkeypatch, has_model):
    rows = masked(data, ["x", "g"])
    model = glmfit.logit("y ~ x * g", rows) if has_model else None
    monkeypatch.setattr(chain, "_ROWS_FOR_THREADS", 0)
    monkeypatch.setenv("GLMFIT_THREADS", "1")
    alone = glmfit.impute(rows, m=3, model=model)
    monkeypatch.setenv("GLMFIT_THREADS", "3")
    assert all(map(pd.DataFrame.equals, alone, glmfit.impute(rows, m=4, model=model)))
    assert not alone[0].equals(alone[1]) and not alone[0].equals(glmfit.impute(rows, m=1, seed=1, model=model)[0])


def test_identifiers_dates_and_empty_columns_are_named_and_take_no_part(data):
    rows = masked(data[["y", "x", "z"]], ["x"])
    odd = {"row": range(300), "name": [f"p{k}" for k in range(300)], "day": pd.date_range("2020", periods=300)}
    more = masked(rows.assign(**odd, ticked=1.0, nothing=np.nan), ["name", "day", "ticked"])
    imputed = glmfit.impute(more, m=2)
    assert imputed[1].equals(more.assign(x=glmfit.impute(rows, m=2)[1].x))
    for text in ("identifier): row", "labels): name", "times): day", "one value): ticked", "empty): nothing"):
        assert text in words(imputed)
    assert "Drawn from x, row." in words(glmfit.impute(more, m=1, variables=["x", "row"]))
    assert glmfit.impute(more, m=1, exclude="x")[0].equals(more)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"m": 0}, ValueError, "m=0"),
        ({"m": 2.5}, ValueError, "whole number"),
        ({"seed": "a"}, ValueError, "seed="),
        ({"exclude": "xx"}, glmfit.FormulaError, "no column 'xx'"),
        ({"cluster": np.arange(300)}, ValueError, "names of columns"),
        ({"model": "y ~ x"}, TypeError, "takes a fit"),
        ({"survey": "w"}, TypeError, "takes a design"),
    ],
)
def test_bad_options_are_refused(data, options, error, text):
    with pytest.raises(error, match=text):
        glmfit.impute(data, **options)


def test_a_gap_in_the_index_is_refused(data):
    with pytest.raises(glmfit.DataError, match="reset_index"):
        glmfit.impute(masked(data, ["x"]).set_index("x"), m=1, variables=["x", "y"])


def test_infinite_values_are_refused(data):
    with pytest.raises(glmfit.DataError, match="'x' holds inf"):
        glmfit.impute(data.assign(x=data.x.mask(data.z > 2, np.inf)))


def test_a_separated_level_is_seldom_drawn():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": rng.choice(["f", "m"], 1000), "age": rng.normal(size=1000)})
    rows["pregnant"] = np.where(rows.sex == "m", "no", rng.choice(["no", "yes", "unsure"], 1000))
    rows = masked(rows, ["pregnant"])
    drawn = pd.concat(one[rows.pregnant.isna()] for one in glmfit.impute(rows))
    shares = (drawn.pregnant != "no").groupby(drawn.sex).mean()
    assert shares["m"] < 0.02 and shares["f"] == pytest.approx(2 / 3, abs=0.06)


def test_two_copies_of_a_column_keep_their_tie_to_the_others():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    rows = masked(pd.DataFrame({"y": x + 0.5 * rng.normal(size=2000), "cm": x}), ["cm"], 0.5)
    one = glmfit.impute(rows.assign(inches=rows.cm / 2.54, twice=2 * rows.y), m=1)[0][rows.cm.isna()]
    assert one.cm.corr(one.inches) > 0.999 and one.cm.corr(one.y) == pytest.approx(1.25**-0.5, abs=0.03)


def test_more_columns_than_rows_give_draws_that_still_vary():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 60))).add_prefix("x")
    rows = masked(rows.assign(g=list("abc") * 10), ["x0", "g"], 0.3)
    imputed = glmfit.impute(rows)
    assert 0.6 < np.std([one.x0[rows.x0.isna()] for one in imputed], axis=0).mean() / rows.x0.std() < 1.3
    assert pd.concat([one.g[rows.g.isna()] for one in imputed], axis=1).nunique(axis=1).min() > 1


@pytest.mark.parametrize("kind", ["number", "flag"])
def test_draws_are_proper(kind):
    """With nothing else to go on, imputation must leave a mean as uncertain as the observed values do."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=400) if kind == "number" else rng.binomial(1, 0.4, 400)
    rows = masked(pd.DataFrame({"x": x}), ["x"], 0.7)
    pooled, observed = (glmfit.glm("x ~ 1", one, "gaussian") for one in (glmfit.impute(rows, m=300, sweeps=1), rows))
    assert pooled.bse.item() == near(observed.bse.item(), 0.1)


def test_tied_donors_are_all_used():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"g": np.repeat([0, 1], 500), "x": np.sort(rng.normal(size=(2, 500))).ravel()})
    rows = masked(rows.assign(x=rows.x + 3 * rows.g), ["x"], 0.4)
    found = glmfit.impute(rows, m=1)[0][rows.x.isna()].groupby("g").x.agg(["mean", "std"])
    assert found.to_numpy() == pytest.approx(np.array([[0, 1], [3, 1]]), abs=0.25)


@pytest.mark.parametrize("kind", ["number", "text", "ordered"])
def test_imputation_removes_the_bias_of_complete_rows(kind):
    rng = np.random.default_rng(1)
    z = rng.normal(size=5000)
    x = 0.7 * z + rng.normal(size=5000)
    rows = pd.DataFrame({"z": z, "x": x if kind == "number" else pd.cut(x, [-9, -0.5, 0.5, 9], labels=list("abc"))})
    rows["x"] = rows.x.astype(str) if kind == "text" else rows.x
    rows["y"] = rng.binomial(1, expit(0.5 * z + 0.6 * (x if kind == "number" else np.digitize(x, [-0.5, 0.5]))))
    complete = glmfit.logit("y ~ x + z", rows)
    rows["x"] = rows.x.mask(rng.random(5000) < expit(1.5 * z * (2 * rows.y - 1) - 1))
    assert gap_in_errors(glmfit.logit("y ~ x + z", rows), complete) > 8
    assert gap_in_errors(glmfit.logit("y ~ x + z", glmfit.impute(rows, m=5)), complete) < 2


@pytest.mark.parametrize("clusters", [10, 200])
def test_clusters_keep_their_likeness(clusters):
    rng, site = np.random.default_rng(0), np.arange(2000) % clusters
    rows = pd.DataFrame({"site": site, "x": rng.normal(size=clusters)[site] * 2 + rng.normal(size=2000)})
    rows = masked(rows.assign(beds=rng.normal(size=clusters)[site]), ["x", "beds"], 0.3)
    rows.loc[site == 3, "beds"] = np.nan
    imputed = glmfit.impute(rows, m=4, cluster="site")
    assert imputed[0].groupby("site").x.var().mean() == pytest.approx(1, abs=0.15)
    assert all(one.groupby("site").beds.nunique().eq(1).all() for one in imputed)
    assert len({one.beds[3] for one in imputed}) > 1
    assert "did not allow" not in str(glmfit.glm("x ~ beds", imputed, "gaussian", cluster="site"))


def test_a_surveys_weights_inform_the_draws_and_its_replicates_do_not():
    rng = np.random.default_rng(0)
    weights = rng.uniform(1, 9, 2000)
    rows = pd.DataFrame({"x": weights + rng.normal(size=2000), "psu": np.arange(2000) % 4})
    truth = np.average(rows.x, weights=weights)
    rows = masked(rows.assign(**{f"r{k}": weights * (rows.psu != k) * 4 / 3 for k in range(4)}), ["x"], 0.5)
    design = glmfit.Survey(weights, replicates=[f"r{k}" for k in range(4)], method="jackknife")
    imputed = glmfit.impute(rows, m=5, survey=design)
    assert "Drawn from x, psu, weights." in words(imputed)
    assert glmfit.glm("x ~ 1", imputed, "gaussian", survey=design).params.item() == pytest.approx(truth, abs=0.06)


def test_a_fit_says_what_its_imputations_did_not_know(data):
    rows = masked(data, ["x"])
    formula, imputed = "y ~ x * flag + I(x ** 2) + log(u) + z", glmfit.impute(rows, m=2, exclude="z")
    fit = glmfit.logit(formula, imputed, cluster="site")
    assert "did not allow for z, x², x × flag, the groups of site," in words(fit.odds_ratios())
    assert "did not allow" not in words(
        glmfit.logit("y ~ flag * x", glmfit.impute(rows, m=2, model=fit), cluster="site")
    )


@pytest.mark.parametrize(
    ("formula", "kind"),
    [
        ("y ~ x * z", "binomial"),
        ("y ~ g * z", "binomial"),
        ("y ~ x + I(x ** 2) + z", "gaussian"),
        ("y ~ x * z", "poisson"),
        ("y ~ x * z", "ordinal"),
        ("y ~ x * z", "multinomial"),
    ],
)
def test_interactions_and_curves_are_not_washed_out(formula, kind):
    rng = np.random.default_rng(2)
    rows = pd.DataFrame({"x": rng.normal(size=2500), "z": rng.normal(size=2500), "g": rng.choice(["a", "b"], 2500)})
    eta = (
        rows.z * np.where(rows.g == "a", -1.5, 1.5)
        if "g" in formula
        else rows.x * (rows.x if "I" in formula else rows.z)
    )
    latent = eta + rng.logistic(size=2500)
    outcomes = {"binomial": latent > 0, "gaussian": latent, "poisson": rng.poisson(np.exp(0.4 * eta))}
    rows["y"] = outcomes.get(kind, np.digitize(latent, [-1, 1]))

    def fit(data, **more):
        return (
            glmfit.glm(formula, data, kind, **more)
            if kind in outcomes
            else getattr(glmfit, kind)(formula, data, **more)
        )

    complete, rows = fit(rows), masked(rows, ["x", "g"], 0.45)
    assert gap_in_errors(fit(glmfit.impute(rows, m=4, model=fit(rows))), complete) < 2.5
    bent = [name for name in complete.params.index if ":" in str(name) or "**" in str(name)][-1]
    assert fit(glmfit.impute(rows, m=4)).params[bent] / complete.params[bent] < 0.9


def test_matched_sets_and_absorbed_effects_keep_their_slope_within_groups():
    rng, pair = np.random.default_rng(0), np.arange(3000) // 2
    level = rng.normal(size=1500)[pair]
    x = level + rng.normal(size=3000)
    gap = (x[::2] - x[1::2]) > rng.logistic(size=1500)
    rows = pd.DataFrame({"pair": pair, "x": x, "case": np.column_stack([gap, ~gap]).ravel()})
    rows["y"] = x - 2 * level + rng.normal(size=3000)
    for fit in (
        lambda data: glmfit.conditional_logit("case ~ x", data, "pair"),
        lambda data: glmfit.glm("y ~ x | pair", data, "gaussian"),
    ):
        incomplete = masked(rows, ["x"], 0.3)
        imputed = glmfit.impute(incomplete, m=6, variables="x", model=fit(incomplete))
        assert gap_in_errors(fit(imputed), fit(rows)) < 2


def test_a_mixed_models_groups_keep_their_variance():
    rng, site = np.random.default_rng(0), np.arange(1600) // 8
    rows = pd.DataFrame({"site": site, "x": rng.normal(size=200)[site] + rng.normal(size=1600)})
    rows["y"] = rng.poisson(np.exp(0.5 * rows.x + 0.7 * rng.normal(size=200)[site]))
    formula, incomplete = "y ~ x + (1 | site)", masked(rows, ["x"], 0.4)
    imputed = glmfit.impute(incomplete, m=4, model=glmfit.glm(formula, incomplete, "poisson"))
    pooled, complete = (glmfit.glm(formula, one, "poisson") for one in (imputed, rows))
    assert "grouped by site" in words(imputed) and gap_in_errors(pooled, complete) < 2
    found, expected = (one.variance_components().to_frame()["estimate"].item() for one in (pooled, complete))
    assert found == near(expected, 0.05)


def test_missing_impute_is_reproducible_and_drops_only_what_it_must(data):
    rows = masked(data, ["y", "x", "u"], 0.1)
    fit = glmfit.logit("y ~ x * flag", rows, offset="u", missing="impute")
    assert (fit.nobs, len(fit.imputations)) == (len(rows.dropna(subset=["y", "u"])), 20)
    model = glmfit.logit("y ~ x * flag", rows, offset="u")
    assert fit.params.equals(
        glmfit.logit("y ~ x * flag", glmfit.impute(rows, model=model, variables="x"), offset="u").params
    )
    assert fit.subgroups("flag", "h", "risk difference").to_frame()["fmi"].between(0, 0.5).all()


def test_missing_impute_has_nothing_to_pool_without_a_gap_to_fill(data):
    rows = masked(data, ["y", "x"])
    for formula in ("y ~ z", "y ~ x.fillna(0) + x.isna()"):
        fit = glmfit.logit(formula, rows, missing="impute")
        assert not fit.imputations and fit.params.equals(glmfit.logit(formula, rows).params)


def test_missing_impute_needs_no_complete_row():
    rows = simulated(600)
    rows = rows.assign(**{name: rows[name].mask(rows.index % 3 == k) for k, name in enumerate(["x", "z", "u"])})
    assert (
        gap_in_errors(
            glmfit.logit("y ~ x + z + u", rows, missing="impute"), glmfit.logit("y ~ x + z + u", simulated(600))
        )
        < 2
    )


def test_missing_impute_keeps_values_where_the_terms_are_defined(data):
    rows = masked(
        data.assign(share=expit(3 * data.z), cigarettes=np.maximum(data.x, 0)), ["u", "share", "cigarettes"], 0.4
    )
    formula = "count ~ log(u - 0.499) + pd.cut(u, [0.5, 2, 4]) + share + cigarettes"
    imputed = glmfit.impute(rows, m=5, variables=[], model=glmfit.glm(formula, rows, "poisson"))
    drawn = pd.concat(imputed)
    assert drawn.u.between(0.5, 4).all() and drawn.share.between(0, 1).all() and drawn.cigarettes.min() == 0
    assert (drawn.cigarettes == 0).mean() == pytest.approx((rows.cigarettes.dropna() == 0).mean(), abs=0.06)


def test_missing_impute_refuses_frequency_weights(data):
    with pytest.raises(glmfit.DataError, match="Repeat the rows"):
        glmfit.logit("y ~ x", masked(data, ["x"]), freq_weights="w", missing="impute")


def test_the_plots_show_each_imputed_column():
    plt.switch_backend("Agg")
    rows = masked(dataset("pima_missing"), ["diabetes"])
    imputed = glmfit.impute(rows, m=3)
    chains = imputed.plot_chains().axes
    assert [ax.get_title() for ax in chains] == ["bp", "skin", "bmi", "diabetes"]
    assert [line.get_ydata()[-1] for line in chains[1].lines] == near(
        [one.skin[rows.skin.isna()].mean() for one in imputed]
    )
    (bars,) = imputed.plot_values("diabetes").axes
    assert [bar.get_width() for bar in bars.patches] == near(rows.diabetes.value_counts(normalize=True).tolist())
    assert len(imputed.plot_values("skin").axes[0].lines) == 4
    with pytest.raises(ValueError, match="'age' has no imputed values"):
        imputed.plot_values("age")
