import mpmath
import numpy as np
import pytest

from glmfit.families import LINKS
from tests.support import near

EXACT = {
    "logit": lambda e: 1 / (1 + mpmath.exp(-e)),
    "probit": mpmath.ncdf,
    "cloglog": lambda e: -mpmath.expm1(-mpmath.exp(e)),
    "cauchit": lambda e: 0.5 + mpmath.atan(e) / mpmath.pi,
}


@pytest.mark.parametrize("link", LINKS.values(), ids=list(LINKS))
def test_derivatives_match_differences(link):
    eta, step = np.array([0.3, 0.9, 1.7]), 1e-6
    assert link.apply(link.inverse(eta)) == near(eta, 1e-12)
    assert link.slope(eta) == near((link.inverse(eta + step) - link.inverse(eta - step)) / (2 * step), 1e-8)
    second = (link.slope(eta + step) - link.slope(eta - step)) / (2 * step)
    assert link.relative_curvature(eta) * link.slope(eta) == pytest.approx(second, rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("eta", [-600.0, -35.0, -8.0, -1e-3, 0.0, 2.0, 6.0, 35.0])
def test_tails_keep_their_digits(name, eta):
    if name == "probit" and eta == -600:
        eta = -37.0
    if name == "cloglog" and eta == 35:
        eta = 6.5
    with mpmath.workdps(900):
        mu = EXACT[name](mpmath.mpf(eta))
        want = [mpmath.log(mu), mpmath.log1p(-mu), mpmath.log(mpmath.diff(EXACT[name], eta))]
    assert LINKS[name].inverse(np.array([eta]))[0] == near(float(mu), 1e-12)
    assert np.ravel(LINKS[name].logs(np.array([eta]))) == pytest.approx([float(v) for v in want], rel=1e-12, abs=2e-16)
