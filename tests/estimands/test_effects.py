"""Effects against their definition: differences of predictions, with errors from a numerical Jacobian."""

import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import glmfit
from tests.support import cell, near, simulated

DATA = simulated()
RIGHT = "x * g + I(x * z) + log(u):flag + bs(z, df=4) + C(w)"
FITS = {
    "logit": lambda: glmfit.logit(f"y ~ {RIGHT} + site", DATA),
    "poisson": lambda: glmfit.glm(f"count ~ {RIGHT} + site + offset(log(u))", DATA, "poisson"),
    "gamma": lambda: glmfit.glm(f"size ~ {RIGHT} + site", DATA, "gamma"),
    "multinomial": lambda: glmfit.multinomial(f"I(count.clip(0, 2)) ~ {RIGHT} + site", DATA),
    "one_vs_rest": lambda: glmfit.one_vs_rest(f"I(count.clip(0, 2)) ~ {RIGHT} + site", DATA),
    "ordinal": lambda: glmfit.ordinal(f"I(count.clip(0, 2)) ~ {RIGHT} + site + offset(u / 9)", DATA, link="probit"),
}


def by_definition(fit, quantity):
    """The quantity's values and delta-method errors."""
    model = fit._model

    def at(step):
        moved = replace(model.coefficients, values=model.coefficients.values + step)
        return np.atleast_1d(quantity(glmfit.Fit(replace(model, coefficients=moved))))

    spread = [(at(1e-4 * row) - at(-1e-4 * row)) / 2e-4 for row in model.covariance.root]
    return at(0), np.linalg.norm(spread, axis=0)


def test_a_small_sample_has_t_intervals_however_its_rows_are_grouped():
    cells = pd.DataFrame({"x": [0, 1], "y": [4, 9], "n": [16, 16]})
    rows = pd.DataFrame({"x": [0] * 16 + [1] * 16, "y": [1] * 4 + [0] * 12 + [1] * 9 + [0] * 7})
    error = np.sqrt((4 * 12 + 9 * 7) / 16**3)
    for fit in (glmfit.logit("y ~ x", rows), glmfit.logit("y ~ x", cells, trials="n")):
        assert cell(fit.marginal_effects(), "conf_high") == near(5 / 16 + stats.t.isf(0.025, 10) * error)


def contrast(name, low, high, width=1.0):
    return lambda fit: (
        (fit.predict(DATA.assign(**{name: high})) - fit.predict(DATA.assign(**{name: low}))).mean() / width
    )


@pytest.mark.filterwarnings("ignore:.*extrapolated")
@pytest.mark.parametrize("name", FITS)
def test_effects_match_their_definition(name):
    fit = FITS[name]()
    table = fit.marginal_effects().to_frame()
    wanted = {(v, "dy/dx"): contrast(v, DATA[v] - 1e-4, DATA[v] + 1e-4, 2e-4) for v in ("x", "z", "u", "site")}
    wanted |= {
        ("g", "c - a"): contrast("g", "a", "c"),
        ("flag", "1 - 0"): contrast("flag", 0, 1),
        ("w", "3 - 1"): contrast("w", 1, 3),
    }
    for (term, label), quantity in wanted.items():
        rows, (values, errors) = table[(table.term == term) & (table.contrast == label)], by_definition(fit, quantity)
        assert rows.estimate.to_numpy() == pytest.approx(values, rel=1e-5, abs=1e-9), term
        assert rows.std_error.to_numpy() == near(errors, 1e-4), term


@pytest.mark.parametrize("name", ["poisson", "multinomial", "ordinal"])
def test_predictions_match_their_definition(name):
    fit = FITS[name]()
    for table, quantity in [
        (fit.predictions(at={"u": 2, "g": "b"}), lambda f: f.predict(DATA.assign(u=2, g="b")).mean()),
        (fit.predictions(by="flag"), lambda f: np.ravel(f.predict(DATA).groupby(DATA.flag).mean())),
        (fit.predictions(DATA[:2]), lambda f: np.ravel(f.predict(DATA[:2]))),
    ]:
        rows, (values, errors) = table.to_frame(), by_definition(fit, quantity)
        assert (rows.estimate.to_numpy(), rows.std_error.to_numpy()) == (near(values, 1e-10), near(errors, 1e-5))
        assert ((rows.conf_low > 0) & (rows.conf_low < rows.estimate) & (rows.estimate < rows.conf_high)).all()


@pytest.mark.parametrize("link", ["logit", "cauchit"])
def test_effects_of_many_levels(link):
    frame = simulated(12_000).assign(town=np.arange(12_000) % 60)
    fit = glmfit.glm("y ~ x + C(town)", frame, "binomial", link)
    values, errors = by_definition(
        fit, lambda f: (f.predict(frame.assign(town=7)) - f.predict(frame.assign(town=0))).mean()
    )
    row = fit.marginal_effects("town").to_frame().iloc[6]
    assert (row.estimate, row.std_error) == (near(values[0], 1e-9), near(errors[0]))


def test_at_by_and_new_choose_the_rows(data):
    fit = glmfit.logit("y ~ x * h + z", data)
    chosen = cell(fit.marginal_effects("x", at={"z": [0, 1]}, by="h"), "estimate", z=1, h="lo")
    assert chosen == near(cell(fit.marginal_effects("x", new=data[data.h == "lo"].assign(z=1)), "estimate"))
    typical = pd.DataFrame({"x": [data.x.mean()], "z": data.z.mean(), "h": data.h.mode()[0]})
    assert cell(fit.marginal_effects("z", at="mean"), "estimate") == near(
        cell(fit.marginal_effects("z", new=typical), "estimate")
    )
    assert list(fit.predictions(data, by="g").to_frame().g) == ["a", "b", "c"]


def test_a_number_that_enters_only_as_bands_is_compared_by_band(data):
    banded = glmfit.logit("y ~ I(x > 0) + z", data).marginal_effects("x")
    plain = glmfit.logit("y ~ x + z", data.assign(x=data.x > 0)).marginal_effects("x")
    pd.testing.assert_frame_equal(banded.to_frame(), plain.to_frame())


def test_a_jump_at_a_data_point_is_not_a_slope(data):
    fit = glmfit.logit("y ~ site + I(1.0 * (site > 9))", data)
    p = fit.predict()
    assert cell(fit.marginal_effects(), "estimate") == near(fit.params["site"] * (p * (1 - p)).mean())


def test_an_empty_cell_gives_no_number(data):
    frame = data[(data.g != "c") | (data.h != "lo")]
    with pytest.warns(glmfit.DataWarning):
        fit = glmfit.logit("y ~ g * h", frame)
    with pytest.warns(glmfit.DataWarning, match="no rows"):
        assert list(fit.marginal_effects("g").to_frame().estimate.isna()) == [False, True]
    with pytest.warns(glmfit.DataWarning, match="does not determine"):
        assert list(fit.predict(data).isna()) == list(~data.index.isin(frame.index))


def test_an_unknown_variable_gets_a_suggestion(data):
    with pytest.raises(glmfit.FormulaError, match="Did you mean 'site'"):
        glmfit.logit("y ~ site", data).marginal_effects(at={"Site": 1})


@pytest.mark.parametrize("term", ["np.where(x > 0, 1, 0)", "I((x > 0) * 1)", "np.sign(x)"])
def test_numeric_steps_are_compared_as_bands(data, term):
    effect = cell(glmfit.logit(f"y ~ {term}", data).marginal_effects(), "estimate")
    assert effect == near(data.y[data.x > 0].mean() - data.y[data.x <= 0].mean())


@pytest.mark.parametrize("option", ["freq_weights", "prob_weights"])
def test_new_rows_bring_their_weights(data, option):
    fit = glmfit.logit("y ~ x + g", data, **{option: "w"})
    pd.testing.assert_frame_equal(fit.marginal_effects(new=data).to_frame(), fit.marginal_effects().to_frame())


def numbers(table):
    return table.to_frame()[["estimate", "std_error"]].to_numpy()


@pytest.mark.parametrize("model", [glmfit.ordinal, glmfit.multinomial, glmfit.one_vs_rest])
def test_many_classes_need_no_array_in_their_square_for_each_row(model):
    frame = simulated(3000).assign(k=np.arange(3000) % 35)
    fit = model("k ~ x + log(u) + h", frame)
    for call in (fit.marginal_effects, fit.risk_ratios, fit.predictions):
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 3000 * 35 * 35 * 8


@pytest.mark.parametrize("option", ["freq_weights", "prob_weights", "trials"])
def test_new_rows_without_their_weights_are_not_averaged(data, option):
    named, given = (glmfit.logit("y ~ x + g", data, **{option: weights}) for weights in ("w", data.w))
    for fit, column in ((named, "w"), (given, f"{option}=")):
        bare = data.drop(columns="w")
        for call in (fit.marginal_effects, fit.risk_ratios, partial(fit.predictions, by="g"), fit.roc, fit.calibration):
            with pytest.raises(glmfit.DataError, match=f"no column '{column}'"):
                call(new=bare)
        assert numbers(fit.marginal_effects(new=bare.assign(**{column: data.w}))) == near(
            numbers(fit.marginal_effects())
        )
        assert list(fit.predictions(bare).to_frame().estimate) == near(list(fit.predict()))
        assert numbers(fit.marginal_effects(new=bare[:1])) == near(numbers(named.marginal_effects(new=data[:1])))


def test_new_rows_count_for_the_trials_in_their_outcome(data):
    fit = glmfit.logit("cbind(y, w) ~ x", data)
    assert numbers(fit.marginal_effects(new=data)) == near(numbers(fit.marginal_effects()))
    with pytest.raises(glmfit.DataError, match="trials"):
        fit.marginal_effects(new=data[["x"]])
    equal = glmfit.logit("y ~ x", data, trials=3)
    assert numbers(equal.marginal_effects(new=data)) == near(numbers(equal.marginal_effects()))


def test_new_rows_without_their_clusters_get_no_intervals(data):
    fit = glmfit.logit("y ~ x", data, cluster=data.site)
    for call in (fit.roc, fit.calibration):
        with pytest.raises(glmfit.DataError, match="cluster"):
            call(data)
    assert fit.classification(data).accuracy == fit.classification().accuracy


def test_groups_without_an_interaction_are_said_to_be_no_subgroups(data):
    for formula, is_said in (("y ~ flag + g", True), ("y ~ flag * g", False)):
        fit = glmfit.logit(formula, data)
        for table in (
            fit.risk_ratios("flag", by="g"),
            fit.marginal_effects("flag", by="g"),
            fit.marginal_effects("flag", at={"g": ["a", "b"]}),
            fit.predictions(at={"flag": [0, 1]}, by="g"),
        ):
            assert ("no interaction of flag with g" in " ".join(str(table).split())) == is_said


@pytest.mark.parametrize(
    ("coded", "clean"),
    [
        ("C(day.dt.quarter)", "C(quarter)"),
        ("day.dt.year", "year"),
        ("C(day.dt.quarter) + day.dt.year * x", "C(quarter) + year * x"),
        ("I((end - day).dt.days)", "site"),
        ("C(code.str[0])", "g"),
        ("g.isin(['a', 'b'])", "early"),
        ("g.map({'a': 1, 'b': 1, 'c': 0})", "early"),
    ],
)
def test_parts_of_dates_and_labels_have_the_effects_of_columns(data, coded, clean):
    day = pd.Timestamp("2015-01-01") + pd.to_timedelta((data.u * 700).round(), unit="D")
    frame = data.assign(day=day, end=day + pd.to_timedelta(data.site, unit="D"), code=data.g + data.site.astype(str))
    frame = frame.assign(quarter=day.dt.quarter, year=day.dt.year, early=data.g != "c")
    fit, want = glmfit.logit(f"y ~ {coded}", frame), glmfit.logit(f"y ~ {clean}", frame)
    assert numbers(fit.marginal_effects()) == near(numbers(want.marginal_effects()))
    assert numbers(fit.risk_ratios()) == near(numbers(want.risk_ratios()))


def test_a_date_part_is_plotted_by_level(data):
    frame = data.assign(day=pd.Timestamp("2015-01-01") + pd.to_timedelta((data.u * 700).round(), unit="D"))
    ax = glmfit.logit("y ~ C(day.dt.quarter)", frame).plot_effect("day", ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == list("1234")
    assert list(ax.lines[0].get_ydata()) == near(list(frame.y.groupby(frame.day.dt.quarter).mean()))
    ax = glmfit.logit("y ~ x * C(day.dt.quarter)", frame).plot_effect("x", by="day", ax=Figure().subplots())
    assert len(ax.lines) == 4


@pytest.mark.parametrize(("term", "name"), [("I(x * (z > 0))", "z"), ("sqrt(site)", "site")])
def test_one_awkward_variable_leaves_the_others(data, term, name):
    fit = glmfit.logit(f"y ~ {term} + g", data)
    with pytest.warns(glmfit.DataWarning, match=f"No estimate for {name}"):
        table = fit.marginal_effects()
    assert np.isnan(cell(table, "estimate", term=name)) and f"No estimate for {name}" in str(table)
    assert numbers(table)[-2:] == near(numbers(fit.marginal_effects("g")))
    assert fit.risk_ratios().to_frame().estimate.notna().all()
    with pytest.raises(glmfit.DataError):
        fit.marginal_effects(name)


def test_a_curve_in_a_date_part_gets_no_ratio_of_one_term(data):
    frame = data.assign(day=pd.Timestamp("2015-01-01") + pd.to_timedelta((data.u * 700).round(), unit="D"))
    fit = glmfit.logit("y ~ day.dt.month + I(day.dt.month**2) + flag", frame)
    with pytest.warns(glmfit.DataWarning, match="as a column"):
        table = fit.risk_ratios()
    assert list(table.to_frame().estimate.isna()) == [True, False] and "No estimate for day" in str(table)
