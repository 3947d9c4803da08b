import numpy as np
import pytest

import glmfit
from tests.support import cell, near


def test_a_variable_that_the_effects_hold_has_no_effect_of_its_own(data):
    frame = data.assign(arm=data.site % 2)
    fit = glmfit.glm("count ~ x + x:arm | site", frame, "poisson")
    for call in (
        lambda: fit.marginal_effects("arm"),
        lambda: fit.risk_ratios("arm"),
        lambda: fit.ratios("arm", by="x"),
        lambda: fit.predictions(at={"arm": 1}),
    ):
        with pytest.raises(glmfit.DataError, match="constant within"):
            call()
    assert cell(fit.ratios("x", by="arm"), "estimate", arm=1) == near(np.exp(fit.params[["x", "x:arm"]].sum()))
    slopes = frame.assign(slope=fit.predict() * (fit.params["x"] + fit.params["x:arm"] * frame.arm))
    assert cell(fit.marginal_effects("x", by="arm"), "estimate", arm=1) == near(slopes.slope[frame.arm == 1].mean())


def test_ppml_needs_no_bar(data):
    absorbed, dummies = (glmfit.glm(f, data, "poisson", vcov="HC1") for f in ("size ~ x | g", "size ~ x + g"))
    assert [absorbed.params["x"], absorbed.bse["x"]] == near([dummies.params["x"], dummies.bse["x"]])


@pytest.mark.parametrize("factors", ["site", "site + g"])
def test_a_column_far_from_zero_gives_the_same_predictions_and_effects(data, factors):
    found = []
    for rows in (data, data.assign(x=data.x + 1e5)):
        fit = glmfit.logit(f"y ~ x + z | {factors}", rows)
        tables = fit.predictions(rows.head()), fit.marginal_effects()
        found.append([value for table in tables for value in table.to_frame()[["estimate", "std_error"]].stack()])
    assert found[1] == near(found[0], 1e-5)
