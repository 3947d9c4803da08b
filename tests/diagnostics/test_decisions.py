"""What a paper reports of a risk model beyond its AUC, and the same of a column of risks."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glmfit
from tests.support import cell, dataset, near

CALLS = ["roc", "calibration", "classification", "decision_curve", "lift"]


def numbers(table):
    return table.to_frame().select_dtypes("number").to_numpy()


@pytest.fixture
def pair(birthwt):
    return [glmfit.logit(formula, birthwt[::2]) for formula in ("low ~ race + smoke", "low ~ lwt + age")]


def test_paired_areas_as_in_proc(pair, birthwt):
    row = glmfit.compare_auc(*pair, birthwt[1::2]).to_frame().iloc[0]
    expected = [0.6108753315650, 0.4509283819629, -1.8885479415993, 0.0589524281965, -0.3259423441335, 0.0060484449293]
    assert row[["first", "second", "statistic", "p_value", "conf_low", "conf_high"]].tolist() == near(expected)


def test_ks_as_in_r_and_gini(pair, birthwt):
    roc = pair[1].roc(birthwt[1::2])
    assert [roc.ks, roc.gini] == near([0.20530503979, 2 * 0.4509283819629 - 1])


def test_a_paired_test_counts_repeats_and_not_copies(data):
    def error(rows, **options):
        return cell(glmfit.compare_auc(*(glmfit.logit(f, rows, **options) for f in ("y ~ x", "y ~ z"))), "std_error")

    repeated = data.assign(person=data.index).loc[data.index.repeat(data.w)]
    assert error(data, freq_weights="w") == near(error(repeated))
    assert error(pd.concat([data.assign(person=data.index)] * 3), cluster="person") == near(error(data), 0.01)


def test_each_class_is_compared(data):
    fits = [glmfit.multinomial("g ~ x", data), glmfit.multinomial("g ~ y + z", data, reference="c")]
    gaps = [cell(fits[1].roc(), "estimate", outcome=k) - cell(fits[0].roc(), "estimate", outcome=k) for k in "abc"]
    assert glmfit.compare_auc(*fits).to_frame().estimate.tolist() == near(gaps)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda d: glmfit.logit("y ~ z", d.assign(z=d.z.mask(d.index < 3))), "300 rows and the other 297"),
        (lambda d: glmfit.logit("y ~ z", d.set_axis(d.index // 2)[::-1]), "another order"),
        (lambda d: glmfit.logit("y ~ z", d, event=0), "outcomes"),
        (lambda d: glmfit.logit("y ~ z", d, freq_weights="w"), "weights"),
        (lambda d: glmfit.logit("y ~ z", d, cluster="site"), "clusters"),
        (lambda d: glmfit.multinomial("g ~ z", d), "classes"),
    ],
)
def test_rows_that_differ_are_not_paired(data, other, message):
    with pytest.raises(glmfit.DataError, match=message):
        glmfit.compare_auc(glmfit.logit("y ~ x", data), other(data))


def test_net_benefit_by_its_definition():
    rows = pd.DataFrame({"y": [1, 0, 1, 0, 0], "risk": [0.9, 0.5, 0.2, 0.2, 0.1]})
    found = glmfit.assess("y", "risk", rows).decision_curve([0.5, 0, 0.2, 0.95]).to_frame()
    assert found.net_benefit.tolist() == pytest.approx([0, 0.4, (2 - 2 / 4) / 5, 0])
    assert found.treat_all.tolist() == pytest.approx([-0.2, 0.4, (2 - 3 / 4) / 5, (2 - 3 * 19) / 5])
    assert found.treated.tolist() == pytest.approx([0.4, 1, 0.8, 0])


@pytest.mark.parametrize(("top", "step"), [(1, 0.05), (0.3, 0.02), (0.011, 0.001)])
def test_default_thresholds_are_round_and_span_the_risks(data, top, step):
    found = glmfit.assess("y", "risk", data.assign(risk=np.linspace(0, top, 300))).decision_curve().to_frame()
    assert found.threshold.tolist() == [round(step * k, 6) for k in range(1, len(found) + 1)]
    assert 0.94 * top <= found.threshold.max() < 1


def test_lift_by_sorting(data):
    fit = glmfit.logit("y ~ x + z", data)
    events = data.y[fit.predict().sort_values(ascending=False).index].to_numpy().reshape(5, 60).sum(axis=1)
    found = fit.lift(groups=5).to_frame()
    assert found.lift.tolist() == near((events / 60 / data.y.mean()).tolist())
    assert found.captured.tolist() == near((events.cumsum() / data.y.sum()).tolist())
    assert glmfit.logit("y ~ g", data).lift().to_frame().n.sort_values().tolist() == sorted(data.g.value_counts())


def test_wilsons_intervals_of_the_rates():
    found = glmfit.logit("diabetes ~ glu + bmi", dataset("pima")).classification(threshold=0.3, level=0.9)
    (tn, fp), (fn, tp) = found.confusion.to_numpy().astype(int)
    counts = {
        "sensitivity": (tp, fn),
        "specificity": (tn, fp),
        "ppv": (tp, fp),
        "npv": (tn, fn),
        "accuracy": (tp + tn, fp + fn),
    }
    for term, (right, wrong) in counts.items():
        expected = stats.binomtest(right, right + wrong).proportion_ci(0.9, "wilson")
        assert [cell(found, side, term=term) for side in ("conf_low", "conf_high")] == near(list(expected))


@pytest.mark.parametrize(("model", "outcome"), [(glmfit.logit, "y"), (glmfit.multinomial, "I(y + flag)")])
def test_copies_within_a_cluster_do_not_narrow_the_rates(data, model, outcome):
    copies = pd.concat([data.assign(person=data.index)] * 4)
    once, copied = model(f"{outcome} ~ x", data), model(f"{outcome} ~ x", copies, cluster="person")
    assert numbers(copied.classification()) == pytest.approx(numbers(once.classification()), abs=0.015, nan_ok=True)
    unknown = copied.classification(data)
    assert unknown.to_frame().conf_low.isna().all() and "no intervals" in str(unknown)


def test_a_rate_of_one_counts_its_clusters(data):
    copies = pd.concat([data.assign(person=data.index)] * 4)
    once, copied = glmfit.logit("y ~ x", data), glmfit.logit("y ~ x", copies, cluster="person")
    lows = [cell(fit.classification(threshold=0), "conf_low", term="sensitivity") for fit in (once, copied)]
    assert lows[1] == near(lows[0]) and lows[0] < 1


def test_a_surveys_design_is_not_dropped_from_intervals_or_pairs(data):
    fit = glmfit.logit("y ~ x", data, survey=glmfit.Survey(weights="u", psu="site"))
    clustered = glmfit.logit("y ~ x", data, prob_weights="u", cluster="site")
    assert numbers(fit.classification()) == near(numbers(clustered.classification()), 1e-3)
    assert fit.classification(data).to_frame().conf_low.isna().all()
    with pytest.raises(glmfit.DataError, match="only one has a survey"):
        glmfit.compare_auc(fit, glmfit.logit("y ~ z", data, prob_weights="u"))


def test_intervals_of_a_lazy_frame(data):
    lazy = glmfit.logit("y ~ x", dd.from_pandas(data, npartitions=3))
    assert numbers(lazy.classification()) == near(numbers(glmfit.logit("y ~ x", data).classification()))


@pytest.mark.parametrize("call", ["decision_curve", "lift"])
def test_weights_and_trials_equal_single_rows(data, call):
    expected = numbers(getattr(glmfit.logit("y ~ x", data.loc[data.index.repeat(data.w)]), call)())
    grouped = data.assign(events=data.y * data.w)
    for fit in (glmfit.logit("y ~ x", data, freq_weights="w"), glmfit.logit("events ~ x", grouped, trials="w")):
        assert numbers(getattr(fit, call)(grouped)) == near(expected)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("options", [{}, {"freq_weights": "w"}, {"prob_weights": "u", "cluster": "site"}])
def test_a_column_of_risks_is_judged_as_its_fit_is(data, call, options):
    fit, new = glmfit.logit("y ~ x + g", data[:150], **options), data[150:].assign(x=data.x.mask(data.index > 296))
    given = glmfit.assess("y", "the risk", new.assign(**{"the risk": fit.predict(new)}), **options)
    table = pickle.loads(pickle.dumps(getattr(given, call)()))
    assert numbers(table) == near(numbers(getattr(fit, call)(new)))
    assert "3 more dropped" in str(table) and "AUC" in str(given)


def test_a_published_score_is_paired_with_a_lasso(data):
    fit, lasso = glmfit.logit("y ~ z", data), glmfit.elastic_net("y ~ x + z + h", data, alpha=0.02)
    given = glmfit.assess("I(y == 1)", "risk", data.assign(risk=fit.predict()))
    assert numbers(glmfit.compare_auc(given, lasso, data)) == near(numbers(glmfit.compare_auc(fit, lasso)))


@pytest.mark.parametrize("call", CALLS)
def test_new_levels_can_be_left_out_of_a_judgement(data, call):
    fit, new = glmfit.logit("y ~ x + g", data), data.assign(g=data.g.mask(data.index < 4, "new"))
    with pytest.warns(glmfit.DataWarning, match="4 rows"):
        table = getattr(fit, call)(new, unseen="nan")
    assert numbers(table) == near(numbers(getattr(fit, call)(data[4:])))
    assert "4 more dropped for missing values or new levels" in str(table)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("call", ["roc", "calibration", "decision_curve", "lift"])
def test_curves_that_share_a_plot_have_names(data, call):
    first, second, third = (getattr(glmfit.logit(f"y ~ {terms}", data), call)() for terms in ("x", "x + z", "z"))
    names = [name.split(":")[0] for name in legend_of(third.plot(second.plot(first.plot()), label="_$5 $"))]
    assert [name for name in names if not name.startswith("Treat")] == ["x", "x + z", r" _\$5 \$"]


def test_a_calibration_plot_has_the_statistics_and_the_spread(data):
    found = glmfit.logit("y ~ x + z", data[:150]).calibration(data[150:])
    ax = found.plot()
    assert any(f"Slope {found.slope:.2f}" in text.get_text() for text in ax.texts)
    assert [patch.get_gid() for patch in ax.patches] == ["spread"] * 2
    corrected = glmfit.logit("y ~ x + z", data).calibration(bootstrap=3)
    assert any(np.array_equal(line.get_ydata(), corrected.smooth.corrected) for line in corrected.plot().lines)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: glmfit.assess("y", "risk", d.assign(risk=20 * d.u)), "Divide percentages"),
        (lambda d: glmfit.assess("y", "g", d), "holds labels"),
        (lambda d: glmfit.assess("y", "risk", d), "'risk'"),
        (lambda d: glmfit.assess(d.y, d.u, d), "names of two columns"),
        (lambda d: glmfit.logit("y ~ x", d).decision_curve(thresholds=[10, 20]), "from 0 to below 1"),
        (lambda d: glmfit.logit("y ~ x", d).decision_curve(thresholds=1), "from 0 to below 1"),
        (lambda d: glmfit.logit("y ~ x", d).calibration(seed=3), "belongs to bootstrap"),
    ],
)
def test_bad_requests(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(data)
