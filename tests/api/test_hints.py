"""What users of other packages type, and where the error sends them."""

import pytest

import glmfit


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda d: glmfit.glm("count ~ x", d, "nbinom"), "Write family='negative_binomial'"),
        (lambda d: glmfit.glm("count ~ x", d, "tweedie"), r"glmfit.Tweedie\(1.5\)"),
        (lambda d: glmfit.logit("y ~ x + i.site", d), r"write C\(site\)\."),
        (lambda d: glmfit.logit("y ~ c.x", d), r"write x\."),
        (lambda d: glmfit.logit("y ~ x", d, strata="site"), "conditional_logit"),
        (lambda d: glmfit.logit(d[["x"]], d.y), r"X.assign\(y=y\)"),
        (lambda d: glmfit.logit(d, "y ~ x"), "Swap"),
    ],
)
def test_the_hint_points_the_right_way(data, call, hint):
    with pytest.raises((ValueError, TypeError), match=hint):
        call(data)
