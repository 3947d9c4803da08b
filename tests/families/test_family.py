import mpmath
import numpy as np
import pytest
from scipy import stats

import glmfit
from glmfit.families import FAMILIES, resolve_family
from tests.support import near

EVERY = [family(link=link) for family in FAMILIES.values() for link in family.links]
EVERY += [glmfit.Tweedie(power, link) for power in (1.5, 2.5) for link in ("log", "identity")]


def difference(function, eta, step=1e-6):
    return (function(eta + step) - function(eta - step)) / (2 * step)


@pytest.mark.parametrize("family", EVERY, ids=repr)
def test_derivatives_match_differences(family):
    mu = np.array([0.2, 0.45, 0.8])
    eta, y = family.link.apply(mu), np.array([1.0, 0.25, 1.0])
    _, score, weight = family.kernel(eta, y)
    assert score == near(difference(lambda e: family.kernel(e, y)[0], eta))
    assert score == near(difference(lambda e: -0.5 * family.deviance(e, y), eta))
    assert weight == near(family.link.slope(eta) ** 2 / family.variance(mu), 1e-12)
    closely = {"rel": 1e-5, "abs": 1e-7}
    log_weight = difference(lambda e: np.log(family.kernel(e, y)[2]), eta)
    assert family.weight_slope(eta) == pytest.approx(log_weight, **closely)
    assert family.weight_curvature(eta, weight) == pytest.approx(difference(family.weight_slope, eta), **closely)
    assert family.observed_weight(eta, y) == pytest.approx(
        -difference(lambda e: family.kernel(e, y)[1], eta), **closely
    )


@pytest.mark.parametrize("eta", [-700.0, -40.0, 0.0, 40.0, 700.0])
@pytest.mark.parametrize("y", [0.0, 1.0])
def test_logit_kernel_in_the_tails(eta, y):
    with mpmath.workdps(400):
        mu = mpmath.sigmoid(eta)
        want = [mpmath.log(mu if y else 1 - mu), y - mu, mu * (1 - mu)]
    assert np.ravel(resolve_family("binomial").kernel(np.array([eta]), np.array([y]))) == near(
        np.array(want, float), 1e-13
    )


@pytest.mark.parametrize(
    ("family", "density"),
    [
        (resolve_family("poisson"), lambda y, mu: stats.poisson(mu).logpmf(y)),
        (glmfit.NegativeBinomial(2.5), lambda y, mu: stats.nbinom(2.5, 2.5 / (2.5 + mu)).logpmf(y)),
        (resolve_family("gaussian"), lambda y, mu: stats.norm(mu, 0.5).logpdf(y)),
        (resolve_family("gamma"), lambda y, mu: stats.gamma(4, scale=mu / 4).logpdf(y)),
        (resolve_family("inverse_gaussian"), lambda y, mu: stats.invgauss(mu / 4, scale=4).logpdf(y)),
    ],
)
def test_densities(family, density):
    y, mu = np.array([1.0, 3, 12]), np.array([0.4, 5, 9])
    assert family.log_density(y, family.link.apply(mu), 1.0, 0.25) == near(density(y, mu), 1e-11)


def test_a_family_cannot_be_changed():
    with pytest.raises(AttributeError):
        glmfit.Tweedie(1.5).power = 2


def test_unknown_names_get_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'poisson'"):
        resolve_family("Poison")
    with pytest.raises(ValueError, match="link='logit'"):
        resolve_family("gamma", "logit")
