"""Firth's fit: its highest maximum, the fallback's intercept, and matched sets."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, softmax
from scipy.stats import chi2

import glmfit
from tests.support import cell, dataset, near

pytestmark = pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")


@pytest.fixture
def trial():
    """Small centres, many of them without an event."""
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"site": np.repeat(range(24), 8), "arm": np.tile([0, 1], 96), "w": rng.integers(1, 4, 192)})
    return frame.assign(
        y=rng.binomial(1, 0.12, 192),
        count=rng.negative_binomial(0.2, 0.4, 192),
        k=rng.choice(3, 192, p=[0.8, 0.1, 0.1]),
    )


def penalised(x, y, beta):
    eta = x @ beta
    information = x.T * (expit(eta) * expit(-eta)) @ x
    return -np.logaddexp(0, (1 - 2 * y) * eta).sum() + np.linalg.slogdet(information)[1] / 2


@pytest.mark.parametrize(
    ("outcome", "family", "link"),
    [
        ("y", "binomial", None),
        ("y", "binomial", "cloglog"),
        ("count", "poisson", None),
        ("count", "negative_binomial", None),
    ],
)
@pytest.mark.parametrize("terms", ["arm + C(site)", "0 + C(site) + arm"])
def test_the_fallback_keeps_the_observed_mean_and_firths_slopes(trial, outcome, family, link, terms):
    fit, own = (
        glmfit.glm(f"{outcome} ~ {terms}", trial, family, link, freq_weights="w", firth=f) for f in ("auto", True)
    )
    assert np.average(fit.predict(), weights=trial.w) == near(np.average(trial[outcome], weights=trial.w))
    assert (fit.params["arm"], fit.bse["arm"]) == near((own.params["arm"], own.bse["arm"]))
    assert own.predict().mean() > 1.05 * fit.predict().mean()


def test_the_summary_gives_firths_own_intercept(endometrial):
    fit = glmfit.logit("HG ~ NV + PI + EH", endometrial)
    own = glmfit.logit("HG ~ NV + PI + EH", endometrial, firth=True)
    # R's glm, with logistf's slopes as an offset.
    assert fit.params["Intercept"] == near(3.7860834945)
    assert "Firth's own is 3.775" in " ".join(str(fit).split())
    assert (fit.conf_int() - own.conf_int()).iloc[0].tolist() == near(
        [fit.params.iloc[0] - own.params.iloc[0]] * 2, 1e-4
    )
    assert list(fit.correct_intercept().params) == near(list(own.correct_intercept().params))
    assert fit.correct_intercept(negatives_kept=0.5).params.iloc[0] == near(fit.params.iloc[0] + np.log(0.5))
    assert fit.llf == near(np.log(np.where(endometrial.HG, fit.predict(), 1 - fit.predict())).sum())


def test_each_class_keeps_its_share(trial):
    shares = trial.k.value_counts(normalize=True).sort_index().tolist()
    assert glmfit.multinomial("k ~ arm + C(site)", trial).predict().mean().tolist() == near(shares)
    assert expit(glmfit.one_vs_rest("k ~ arm + C(site)", trial).predict(scale="link")).mean().tolist() == near(shares)


def test_the_mean_prediction_keeps_firths_error(trial):
    tables = [glmfit.logit("y ~ C(site)", trial, firth=f).predictions(at={}) for f in ("auto", True)]
    assert cell(tables[0], "std_error") == near(cell(tables[1], "std_error"), 1e-5)


@pytest.mark.parametrize("seed", [3, 14, 27, 35, 52, 68])
def test_no_random_start_finds_a_higher_maximum(seed):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(40), rng.standard_cauchy((40, 2))])
    y = (x @ [0.5, 1, -2] > 0) * 1
    fit = glmfit.logit("y ~ a + b", {"y": y, "a": x[:, 1], "b": x[:, 2]}, firth=True)
    starts = np.array([0.5, 1, -2]) * np.exp(rng.normal(0, 2, (12, 1))) * rng.uniform(0.5, 2, (12, 3))
    with np.errstate(all="ignore"):
        rivals = [-minimize(lambda b: -penalised(x, y, b), start, method="Nelder-Mead").fun for start in starts]
    assert penalised(x, y, fit.params.to_numpy()) > np.nanmax(rivals) - 1e-6


def test_symmetric_data_do_not_end_at_a_saddle_point():
    frame = dataset("lostletter")
    fit = glmfit.logit("Address ~ Location + Confederacy", frame, event="Peaceworks", firth=True)
    x, y = fit.design_matrix()[fit.params.index].to_numpy(), (frame.Address == "Peaceworks").to_numpy() * 1
    nudged = fit.params.to_numpy() + np.random.default_rng(0).normal(0, 0.3, x.shape[1])
    assert penalised(x, y, fit.params.to_numpy()) > -minimize(lambda b: -penalised(x, y, b), nudged).fun - 1e-6


@pytest.mark.parametrize("centre", [12, 16])
def test_classes_on_very_different_scales_converge(centre):
    rng, k = np.random.default_rng(2), np.repeat(range(4), 40)
    frame = pd.DataFrame({"k": k, "x": np.where(k % 2, np.exp(rng.normal(centre, 2.5, 160)), rng.normal(2, 2, 160))})
    fits = [glmfit.multinomial("k ~ x", frame, reference=reference, firth=True) for reference in (0, 1)]
    assert fits[0].converged and fits[0].predict().to_numpy() == pytest.approx(
        fits[1].predict()[range(4)].to_numpy(), abs=1e-4
    )


def test_a_null_fit_that_rules_out_the_reference_class_converges():
    age = np.repeat(np.arange(20, 61), 30)
    frame = pd.DataFrame({"age": age, "old": (age >= 50) * 1, "band": np.digitize(age, [40, 50])})
    assert glmfit.multinomial("band ~ age + old", frame).pvalues.notna().all()


def test_grouping_the_rows_changes_no_method():
    cells = pd.DataFrame({"g": range(24), "events": [30] * 23 + [0], "n": [5000] * 22 + [31, 2]})
    counts = pd.concat(
        [cells.assign(y=1, w=cells.events), cells.assign(y=0, w=cells.n - cells.events)], ignore_index=True
    )
    want = glmfit.logit("y ~ C(g)", counts.loc[counts.index.repeat(counts.w)]).pvalues[-2:]
    for fit in (glmfit.logit("y ~ C(g)", counts, freq_weights="w"), glmfit.logit("events ~ C(g)", cells, trials="n")):
        assert list(fit.pvalues[-2:]) == near(list(want), 1e-3)


def test_matched_pairs_add_a_half_to_each_discordant_count():
    frame = pd.DataFrame({"pair": np.repeat(range(9), 2), "y": [1, 0] * 9, "x": [1, 0] * 5 + [1, 1] * 4})
    fit = glmfit.conditional_logit("y ~ x", frame, "pair")
    assert (fit.method, fit.params["x"]) == ("firth", near(np.log(5.5 / 0.5)))


def test_sets_with_several_cases_agree_with_enumeration(data):
    frame = data[:42].assign(set=np.repeat(range(7), 6))

    def objective(beta):
        value, information = 0, 0
        for _, rows in frame.groupby("set"):
            x = rows[["x", "z"]].to_numpy()
            sums = np.array([x[list(c)].sum(axis=0) for c in itertools.combinations(range(6), rows.y.sum())])
            value += rows.y @ x @ beta - np.logaddexp.reduce(sums @ beta)
            chances = softmax(sums @ beta)
            information += (sums - chances @ sums).T * chances @ (sums - chances @ sums)
        return -value - np.linalg.slogdet(information)[1] / 2

    fit = glmfit.conditional_logit("y ~ x + z", frame, "set", firth=True)
    assert list(fit.params) == near(list(minimize(objective, np.zeros(2)).x), 1e-4)


def test_a_null_fit_finds_its_steep_maximum():
    """Without `body`, the outlying rows make a flat maximum, and the margin between the outcomes a higher one."""
    frame = dataset("mammals")
    cut = frame.brain.quantile(0.2)
    x, y = np.c_[np.ones(len(frame)), frame.brain, frame.body], (frame.brain > cut).to_numpy()

    def penalised(beta):
        eta = x @ beta
        triangle = np.linalg.qr(x * np.sqrt(expit(eta) * expit(-eta))[:, None], mode="r")
        return y @ eta - np.logaddexp(0, eta).sum() + np.log(np.abs(triangle.diagonal())).sum()

    starts = [[-slope * cut, slope] for slope in (0.001, 0.01, 0.1, 1, 3)]
    nulls = [-minimize(lambda b: -penalised([*b, 0]), start, method="Nelder-Mead").fun for start in starts]
    fit = glmfit.logit("y ~ brain + body", frame.assign(y=y), firth=True)
    assert fit.pvalues["body"] == near(chi2.sf(2 * (penalised(fit.params) - max(nulls)), 1), 1e-3)


@pytest.mark.parametrize("has_twins", [False, True])
def test_many_separated_columns(has_twins):
    """Further steps prove complete separation. Two rows that differ only in outcome leave it to the linear program."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 110))
    y = (x @ rng.normal(size=110) > 0) * 1
    if has_twins:
        x[0], y[0] = x[1], 1 - y[1]
    data = pd.DataFrame(x).add_prefix("x").assign(y=y, copy=x[:, 0])
    with pytest.warns((glmfit.SeparationWarning, glmfit.DataWarning)):
        fit = glmfit.logit("y ~ .", data, firth=True)
    verdict = ("quasi-complete", 398) if has_twins else ("complete", 400)
    assert (fit.separation.kind, fit.separation.count) == verdict
    assert list(fit.separation.terms) == list(fit.params.index[:-1])
    x, p = np.c_[np.ones(400), x], fit.predict().to_numpy()
    hats = (np.linalg.qr(x * np.sqrt(p * (1 - p))[:, None])[0] ** 2).sum(axis=1)
    assert np.abs(x.T @ (y - p + hats * (0.5 - p))).max() < 1e-6
