import numpy as np
import pytest

import glmfit
from tests.support import dataset, near

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def fit(data):
    return glmfit.logit("y ~ x + z + g", data)


PLOTS = {
    "forest": lambda fit, ax: fit.odds_ratios().plot(ax),
    "summary": lambda fit, ax: fit.summary().plot(ax),
    "tests": lambda fit, ax: fit.anova().plot(ax),
    "vif": lambda fit, ax: fit.vif().plot(ax),
    "predictions": lambda fit, ax: fit.predictions(at={"x": [0, 1, 2, 3]}, by="g").plot(ax),
    "effect": lambda fit, ax: fit.plot_effect("g", by="x", ax=ax),
    "roc": lambda fit, ax: fit.roc().plot(ax),
    "calibration": lambda fit, ax: fit.calibration().plot(ax),
    "confusion": lambda fit, ax: fit.classification().plot(ax),
    "residuals": lambda fit, ax: fit.plot_residuals("x", ax=ax),
    "influence": lambda fit, ax: fit.plot_influence(ax=ax),
    "convergence": lambda fit, ax: fit.plot_convergence(ax=ax),
}


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_takes_and_returns_an_axes(fit, name):
    ax = plt.subplots()[1]
    assert PLOTS[name](fit, ax) is ax
    assert ax.has_data() and len(plt.get_fignums()) == 1


def test_forest_puts_the_ratios_on_a_log_axis(fit):
    ax, frame = fit.odds_ratios().plot(), fit.odds_ratios().to_frame()
    bars = [line.get_xdata() for line in ax.lines if len(line.get_xdata()) == 2 and line.get_linestyle() == "-"]
    assert ax.get_xscale() == "log"
    assert np.array(bars) == near(frame[["conf_low", "conf_high"]].to_numpy())


def test_forest_draws_an_infinite_ratio_as_an_arrow(endometrial):
    with pytest.warns(glmfit.SeparationWarning):
        ax = glmfit.logit("HG ~ NV + EH", endometrial, firth=False).odds_ratios().plot()
    assert ">" in [line.get_marker() for line in ax.lines]


def test_dollars_are_not_read_as_mathematics(data):
    fit = glmfit.logit("y ~ x + g", data.assign(g=data.g.map({"a": r"$\nope$", "b": "_b", "c": "$1^^$"})))
    for ax in (fit.odds_ratios().plot(), fit.plot_effect("x", by="g")):
        ax.figure.canvas.draw()
    assert len(ax.get_legend().get_texts()) == 3


def test_an_effect_curve_is_the_average_prediction(fit, data):
    x, y = fit.plot_effect("x").lines[0].get_data()
    assert y[7] == near(fit.predict(data.assign(x=x[7])).mean())


def test_the_boundary_is_where_the_risk_is_the_threshold(data):
    fit = glmfit.logit("y ~ x + I(x**2) + z + g", data)
    ax = fit.plot_boundary(at={"g": "b"}, threshold=0.4)
    points = next(drawn for drawn in ax.collections if not getattr(drawn, "filled", True)).get_paths()[0].vertices
    assert fit.predict({"x": points[:, 0], "z": points[:, 1], "g": ["b"] * len(points)}).to_numpy() == near(0.4, 1e-3)


def test_a_boundary_has_a_region_for_each_class(data):
    ax = glmfit.multinomial("g ~ x + z", data).plot_boundary()
    assert sum(getattr(drawn, "filled", False) for drawn in ax.collections) == 3


def test_separation_and_profile(endometrial):
    with pytest.warns(glmfit.SeparationWarning):
        fit = glmfit.logit("HG ~ NV + PI + EH", endometrial)
    assert [len(dots.get_offsets()) for dots in fit.plot_separation().collections] == [66, 13]
    values, chi2 = fit.plot_profile("NV").lines[0].get_data()
    assert np.interp(fit.conf_int().loc["NV"], values, chi2) == near(3.841, 0.01)


def test_the_figure_of_a_check_has_the_panels_that_apply(fit):
    def titles(fit):
        return [ax.get_title("left") for ax in fit.check().plot().axes]

    assert titles(fit) == ["Binned residuals", "Calibration", "Influence", "Collinearity"]
    matched = glmfit.conditional_logit("case ~ induced + spontaneous", dataset("infert"), "stratum")
    assert titles(matched) == ["Collinearity", "Convergence"]


def test_plots_say_what_they_need(fit):
    for call, message in [
        (fit.plot_separation, "no separation"),
        (lambda: fit.plot_boundary("x", "g"), "numeric"),
        (lambda: fit.plot_profile("g"), r"g\[T.b\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_many_curves_are_all_unlike_and_clear_of_the_legend(data):
    ax = glmfit.ordinal("w ~ x + k", data.assign(k=np.resize(list("pqrs"), len(data)))).plot_effect("x", by="k")
    ax.figure.draw_without_rendering()
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == len(ax.lines) == 12
    assert ax.get_legend().get_window_extent().x0 >= ax.get_window_extent().x1


def test_an_effect_curve_carries_its_caution_unless_given_the_population(fit, data):
    corrected, rows = fit.correct_intercept(prevalence=0.02), data[data.z > 0]
    assert "not a sample" in " ".join(corrected.plot_effect("x").texts[0].get_text().split())
    ax = corrected.plot_effect("x", values=[0, 1, 2, 3], new=rows)
    assert not ax.texts and ax.lines[0].get_ydata()[1] == near(corrected.predict(rows.assign(x=1)).mean())


def test_the_remedy_for_a_residual_plot_works(data):
    fit = glmfit.conditional_logit("y ~ x", data, "site")
    with pytest.raises(ValueError, match=r"Use residuals\(\) or linearity\(\)"):
        fit.plot_residuals()
    assert len(fit.residuals()) == len(data) and list(fit.linearity().to_frame()["term"]) == ["x"]


@pytest.mark.parametrize(("formula", "family", "classes"), [("y", "binomial", 2), ("g", "multinomial", 3)])
def test_the_boundary_of_a_penalised_fit(data, formula, family, classes):
    ax = glmfit.elastic_net(f"{formula} ~ x + z", data, family, alpha=0.001).plot_boundary()
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.get_legend().get_texts())) == ("x", "z", classes)


def test_a_forest_has_the_counts_cautions_and_marks_of_its_table(endometrial):
    with pytest.warns(glmfit.SeparationWarning):
        ax = glmfit.crude_and_adjusted("HG ~ NV + PI", endometrial).plot()
    ax.figure.draw_without_rendering()
    texts = {" ".join(text.get_text().split()): text.get_window_extent() for text in ax.texts}
    assert sum("† (" in text for text in texts) == 3
    assert any("separation" in text and "† Firth" in text for text in texts)
    counts = texts["13/13 (100.0)"]
    assert max(label.get_window_extent().x1 for label in ax.get_yticklabels()) < counts.x0 < counts.x1 < ax.bbox.x0


def test_legends_lie_outside_the_data(fit):
    for ax in (fit.plot_effect("x", by="g"), fit.plot_profile("x")):
        ax.figure.draw_without_rendering()
        assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)


def test_a_forest_of_subgroups_has_each_arms_counts_and_the_tests_of_interaction(birthwt):
    table = glmfit.logit("low ~ smoke", birthwt).subgroups("smoke", ["race"])
    texts = [text.get_text() for text in table.plot().texts]
    p_value = table.to_frame()["p_interaction"][0]
    assert {"yes\nevents/N (%)", "19/52 (36.5)", "4/44 (9.1)", f"p for interaction {p_value:.3f}"} <= set(texts)
