import numpy as np
import pytest

import glmfit
from tests.support import near


@pytest.mark.parametrize("firth", [False, True])
def test_down_sampling_is_undone_as_by_an_offset(data, firth):
    fit = glmfit.logit("y ~ x + g", data, firth=firth)
    before = fit.conf_int(ci="profile"), fit.pvalues
    corrected = fit.correct_intercept(negatives_kept=0.1)
    want = glmfit.logit("y ~ x + g", data, firth=firth, offset=np.full(len(data), np.log(10)))
    assert corrected.conf_int(ci="profile").to_numpy() == near(want.conf_int(ci="profile").to_numpy(), 1e-4)
    assert corrected.pvalues.to_numpy() == near(want.pvalues.to_numpy(), 1e-4)
    assert corrected.predict(data, "link").to_numpy() == near(fit.predict(scale="link").to_numpy() + np.log(0.1))
    assert corrected.residuals().to_numpy() == near(fit.residuals().to_numpy())
    assert corrected.llf == fit.llf and fit.conf_int(ci="profile").equals(before[0])
    assert "corrected by -2.3" in str(corrected) and "corrected by" in str(corrected.calibration())


def test_the_samples_own_prevalence_changes_nothing(data):
    fit = glmfit.logit("y ~ x", data, freq_weights="w")
    same = fit.correct_intercept(prevalence=np.average(data.y, weights=data.w))
    assert same.params.to_numpy() == near(fit.params.to_numpy())


def test_flic_makes_the_mean_prediction_right(data):
    fit = glmfit.logit("y ~ x + g", data[:30], firth=True)
    corrected = fit.correct_intercept()
    assert corrected.predict().mean() == near(data.y[:30].mean())
    assert corrected.params[1:].equals(fit.params[1:]) and corrected.llf > fit.llf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"negatives_kept": 10}, "share"),
        ({"prevalence": 1}, "between"),
        ({"negatives_kept": 1, "prevalence": 0.1}, "not both"),
    ],
)
def test_bad_shares(data, options, message):
    with pytest.raises(ValueError, match=message):
        glmfit.logit("y ~ x", data).correct_intercept(**options)


def test_fits_that_cannot_be_corrected(data):
    for fit, message in [
        (glmfit.glm("y ~ x", data, "binomial", "probit"), "logit link"),
        (glmfit.logit("y ~ x - 1", data), "intercept"),
        (glmfit.logit("y ~ x", data, prob_weights="w"), "already"),
        (glmfit.logit("y ~ x", data).correct_intercept(0.5), "already"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.correct_intercept(0.5)


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
def test_recentring_a_firth_fit_gives_the_fallback():
    data = glmfit.datasets.load("endometrial")
    fallback, firth = (glmfit.logit("HG ~ NV + PI + EH", data, firth=firth) for firth in ("auto", True))
    recentred = firth.correct_intercept()
    assert [*recentred.params, *recentred.bse] == near([*fallback.params, *fallback.bse])
