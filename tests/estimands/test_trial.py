"""Treatment effects, subgroups and interaction."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import cell, dataset, near


@pytest.fixture
def trial():
    return dataset("indo_rct")


def test_the_errors_are_those_of_the_influence_values(trial):
    fit = glmfit.logit("outcome ~ rx + risk + age + gender", trial)
    values = []
    for arm in sorted(trial.rx.unique()):
        risk, is_in = fit.predict(trial.assign(rx=arm)), trial.rx == arm
        values.append(is_in * (trial.outcome - risk) / is_in.mean() + risk)
    found, gaps = fit.treatment_effect("rx"), values[1] - values[0]
    assert cell(found, "estimate", term="risk difference") == near(-0.083124087956, 1e-5)
    assert cell(found, "std_error", term="risk difference") == near(gaps.std() / np.sqrt(len(trial)))
    assert cell(found, "std_error", term="risk ratio") == near(0.11537247251, 0.01)
    assert cell(found, "conf_low", term="NNT") == near(-1 / cell(found, "conf_low", term="risk difference"))


def test_trials_frequencies_and_dask_equal_single_rows(trial):
    formula = "outcome ~ rx + gender"
    want = glmfit.logit(formula, trial).treatment_effect("rx").to_frame()
    cells = trial.groupby(["rx", "gender"]).outcome.agg(outcome="sum", n="size").reset_index()
    counts = trial.value_counts(["rx", "gender", "outcome"]).reset_index()
    for fit in (
        glmfit.logit(formula, cells, trials="n"),
        glmfit.logit(formula, counts, freq_weights="count"),
        glmfit.logit(formula, dd.from_pandas(trial, 3)),
    ):
        pd.testing.assert_frame_equal(fit.treatment_effect("rx").to_frame(), want, rtol=1e-6)


def test_a_cluster_trial_has_the_cr2_test_of_two_means(data):
    frame = data.assign(arm=(data.site < 4) * 1)
    found = glmfit.logit("y ~ arm", frame, cluster="site").treatment_effect("arm")
    want = glmfit.glm("y ~ arm", frame, "gaussian", cluster="site").pvalues["arm"]
    assert cell(found, "p_value", term="risk difference") == near(want)
    with pytest.warns(glmfit.DataWarning), pytest.raises(glmfit.DataError, match="within one cluster"):
        glmfit.logit("y ~ arm", frame.assign(arm=(data.site == 4) * 1), cluster="site").treatment_effect("arm")


def test_the_number_needed_to_treat_can_pass_through_infinity(data):
    table = glmfit.logit("y ~ h + x", data).treatment_effect("h")
    assert cell(table, "conf_high", term="NNT") < 0 < cell(table, "conf_low", term="NNT")
    assert "to ∞ to" in table.to_markdown()


def test_other_outcomes_have_means(data):
    found = glmfit.glm("count ~ g", data, "poisson").treatment_effect("g")
    means = data.groupby("g")["count"].mean()
    assert cell(found, "estimate", term="mean ratio", contrast="c vs a") == near(means["c"] / means["a"])


def test_subgroups_agree_with_r(trial):
    found = glmfit.logit("outcome ~ rx + risk + age + gender", trial).subgroups("rx", ["gender"])
    assert found.to_frame().conf_high.tolist() == near([0.76083013983, 1.7891188662], 1e-4)
    assert cell(found, "p_interaction", level="2_male") == near(0.56414682603, 1e-4)


@pytest.mark.parametrize("measure", ["odds ratio", "risk ratio", "risk difference"])
def test_a_subgroup_need_not_be_in_the_formula(trial, measure):
    fit = glmfit.logit("outcome ~ rx", trial)
    trial["older"] = trial.age > 45
    found = fit.subgroups("rx", ["older", "sod"], measure)
    alone = glmfit.logit("outcome ~ rx", trial[trial.older]).treatment_effect("rx")
    assert cell(found, "estimate", subgroup="older", level=True) == near(cell(alone, "estimate", term=measure))
    assert "27/295" in str(found) and "Overall" in str(found)
    assert found.plot().get_xscale() == ("log" if measure.endswith("ratio") else "linear")


def test_subgroups_notice_changed_data_and_a_pickle_holds_none(trial):
    fit = glmfit.logit("outcome ~ rx", trial)
    assert b"1_female" not in pickle.dumps(fit)
    with pytest.raises(glmfit.DataError, match="pickled"):
        pickle.loads(pickle.dumps(fit)).subgroups("rx", "gender")
    trial.loc[:20, "outcome"] = 1
    with pytest.raises(glmfit.DataError, match="changed"):
        fit.subgroups("rx", "gender")


def test_additive_interaction_agrees_with_r(trial):
    fit = glmfit.logit("outcome ~ rx * pep + age", trial)
    found = fit.interaction("rx", "pep")
    assert [cell(found, name, term="RERI") for name in ("estimate", "std_error")] == near(
        [-1.4071938676, 1.0770054948], 1e-4
    )
    assert cell(found, "p_value", term="multiplicative") == near(fit.pvalues.iloc[-1])


def test_interaction_of_any_coding_equals_that_of_the_cells(data):
    fit = glmfit.logit("y ~ C(g, Sum) * flag", data)
    risks = data.groupby(["g", "flag"]).y.mean()
    ratios = risks / (1 - risks) * (1 - risks["a", 0]) / risks["a", 0]
    excess = ratios["c", 1] - ratios["c", 0] - ratios["a", 1] + 1
    found = fit.interaction("g", "flag")
    assert cell(found, "estimate", term="AP", contrast="g = c, flag = 1") == near(excess / ratios["c", 1])
    assert "RERI (g = c, flag = 1)" in str(found)


@pytest.mark.parametrize(
    ("formula", "call", "message"),
    [
        ("y ~ x + h", lambda fit: fit.treatment_effect("x"), "factor or a 0/1"),
        ("y ~ g + h", lambda fit: fit.interaction("g", "h"), "no interaction"),
        ("y ~ g * h + h * x", lambda fit: fit.interaction("g", "h"), "interacts with x"),
        ("y ~ g + h", lambda fit: fit.subgroups("g", "h"), "two arms"),
        ("y ~ h", lambda fit: fit.subgroups("h", "x"), "pd.cut"),
        ("y ~ h", lambda fit: fit.subgroups("h", "nothing"), "nothing"),
        ("y ~ h * x", lambda fit: fit.subgroups("h", "g"), "already interacts"),
        ("y ~ h", lambda fit: fit.subgroups("h", "g", "rate ratio"), "odds ratio"),
    ],
)
def test_refusals(data, formula, call, message):
    with pytest.raises(ValueError, match=message):
        call(glmfit.logit(formula, data))


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
def test_an_arm_without_events_is_refused(data):
    with pytest.raises(glmfit.DataError, match="no variation"):
        glmfit.logit("y ~ h", data.assign(y=data.y * (data.h == "hi"))).treatment_effect("h")


def test_robust_errors_take_a_row_of_trials_as_one_unit(data):
    frame = data.assign(events=data["count"].clip(upper=8), row=data.index)
    robust, quasi = (
        glmfit.glm("events ~ h", frame, family, trials=8 + 0 * frame.w, vcov=vcov).treatment_effect("h").to_frame()
        for family, vcov in (("binomial", "HC1"), ("quasibinomial", None))
    )
    assert list(robust.std_error) == near(list(quasi.std_error))


@pytest.mark.filterwarnings("ignore::glmfit.DataWarning")
def test_an_empty_cell_gives_no_ratio(data):
    frame = data[(data.g != "a") | (data.h == "lo")]
    fit = glmfit.logit("y ~ h * g", frame)
    alone = np.exp(glmfit.logit("y ~ h", frame[frame.g == "c"]).params.iloc[1])
    for table in (fit.odds_ratios("h", by="g"), glmfit.logit("y ~ h", frame).subgroups("h", "g")):
        assert table.to_frame().estimate[[0, 2]].tolist() == near([np.nan, alone])
    assert (
        fit.interaction("h", "g").to_frame().query("term in ['joint', 'RERI', 'multiplicative']").estimate.isna().all()
    )


def test_subgroups_advise_only_a_measure_that_the_model_has(data):
    counts = glmfit.glm("count ~ h * x", data, "poisson")
    with pytest.raises(ValueError, match="measure='mean difference'"):
        counts.subgroups("h", "g")
    assert len(counts.subgroups("h", "g", "mean difference").to_frame())
    with pytest.raises(ValueError, match=r"Remove that interaction\.$"):
        glmfit.ordinal("w ~ h * x", data).subgroups("h", "g")
