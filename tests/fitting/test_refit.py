"""The one refit: with other rows, or some of the terms."""

import numpy as np
import pytest

import glmfit
from glmfit.fitting.refit import refit
from tests.support import near, simulated

DATA = simulated(150)
FITS = {
    "logit": lambda terms, frame: glmfit.logit(f"y ~ {terms}", frame),
    "firth": lambda terms, frame: glmfit.logit(f"y ~ {terms}", frame, firth=True),
    "negative binomial": lambda terms, frame: glmfit.glm(f"I(count * w) ~ {terms}", frame, "negative_binomial"),
    "multinomial": lambda terms, frame: glmfit.multinomial(f"w ~ {terms}", frame),
    "one_vs_rest": lambda terms, frame: glmfit.one_vs_rest(f"w ~ {terms}", frame),
    "ordinal": lambda terms, frame: glmfit.ordinal(f"w ~ {terms}", frame),
}


def resampled(fit, times):
    maximum = fit._model.maximum
    return refit(maximum, rows=maximum.problem.model_frame.reweighted(times))


@pytest.mark.parametrize("name", FITS)
def test_weights_equal_repeated_rows(name):
    times = np.random.default_rng(1).integers(0, 3, len(DATA))
    again = resampled(FITS[name]("x + g", DATA), times * 1.0)
    assert list(again.values) == near(list(FITS[name]("x + g", DATA.loc[DATA.index.repeat(times)]).params), 1e-5)


@pytest.mark.parametrize("name", FITS)
def test_fewer_terms_equal_a_shorter_formula(name):
    model = FITS[name]("x + z + g", DATA)._model
    again = refit(model.maximum, terms=[term for term in model.spec.terms if term.name != "z"])
    assert list(again.values) == near(list(FITS[name]("x + g", DATA).params), 1e-5)


def test_a_separated_resample_gets_the_fallback():
    kept = (DATA.g != "c") | (DATA.y == 1)
    again = resampled(glmfit.logit("y ~ x + g", DATA), kept.to_numpy(float))
    with pytest.warns(glmfit.SeparationWarning):
        assert list(again.values) == near(list(glmfit.logit("y ~ x + g", DATA[kept]).params), 1e-5)
