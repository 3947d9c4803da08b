"""Effects against their definition: differences of predictions, with errors from a numerical Jacobian."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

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

    def at(values):
        return np.atleast_1d(quantity(glmfit.Fit(replace(model, values=values))))

    spread = [(at(model.values + 1e-4 * row) - at(model.values - 1e-4 * row)) / 2e-4 for row in model.root]
    return at(model.values), np.linalg.norm(spread, axis=0)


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
