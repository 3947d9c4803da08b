"""A known label in another type or spelling is never scored as a new one, in a pooled factor or as a group."""

import io

import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import near

DAYS = pd.date_range("2020-03-04", periods=21)
#: The label of each site, site 4 as new data might write it, and a label that is plainly new.
CASES = [
    (lambda k: k, "04", 40),
    (lambda k: float(k), "4.0", "40.0"),
    (lambda k: k / 10, "0,40", 0.45),
    (lambda k: f"{k:03}", 4, 40),
    (lambda k: str(k), "4.0", "4A"),
    (lambda k: f"Ward {k}", "ward 4", "Ward 40"),
    (lambda k: f"Ward {k}", "Ward\u00a0 4", "Ward 4+"),
    (lambda k: DAYS[k], "2020-03-08", "2021-03-08"),
    (lambda k: DAYS[k], "08/03/2020", DAYS[0] - pd.Timedelta(days=1)),
    (lambda k: str(DAYS[k].date()), DAYS[4], pd.Timestamp("2021-03-08")),
]


def labelled(data, label):
    """Site 20 is rare."""
    return data.assign(site=data.site.mask(data.index < 4, 20).map(label))


@pytest.mark.filterwarnings("ignore::glmfit.SeparationWarning")
@pytest.mark.parametrize("term", ["C(site, min_count=8)", "(1 | site)"])
@pytest.mark.parametrize(("label", "alike", "new"), CASES)
def test_a_lookalike_is_refused_and_a_new_label_is_not(data, term, label, alike, new):
    data = labelled(data.assign(y=data.y.mask((data.site % 3 == 0) & (data.z < 0.5), 1)), label)
    fit = glmfit.logit(f"y ~ x + {term}", data)
    for call in (fit.predict, fit.predict_class, fit.predictions, fit.roc):
        with pytest.raises(glmfit.DataError, match=r"another type or spelling: .* looks like"):
            call(data[:20].assign(site=alike))
    as_new = data[:4] if term.startswith("C") else data[:4].drop(columns="site")
    assert fit.predict(data[:4].assign(site=new)).tolist() == near(fit.predict(as_new).tolist())


def test_one_bad_cell_turns_a_column_to_text(data):
    fit = glmfit.logit("y ~ x + C(site, min_count=12)", data.astype({"site": float}))
    known = data.site.mode()[0]
    new = pd.read_csv(io.StringIO(f"x,site\n0,{known}.0\n0,{known}\n0,.\n"))
    with pytest.raises(glmfit.DataError, match=rf"'{known}.0' looks like {known}.0, '.' looks like a missing value"):
        fit.predict(new)
    with pytest.warns(glmfit.DataWarning, match="2 rows"):
        found = fit.predict(new, unseen="nan").tolist()
    assert found == near([np.nan, fit.predict({"x": [0], "site": [known]})[0], np.nan])


@pytest.mark.parametrize("rare", ["A", "?"])
def test_a_rare_level_of_the_fit_stays_pooled(data, rare, tmp_path, recwarn):
    data = data.assign(g=data.g.mask(data.index < 10, rare).mask(data.index > 289, "secret"))
    fit = glmfit.logit("y ~ x + C(g, min_count=20)", data)
    recwarn.clear()
    fit.save(tmp_path / "fit.json")
    assert "secret" not in (tmp_path / "fit.json").read_text()
    for one in (fit, glmfit.load(tmp_path / "fit.json")):
        assert one.predict(data).tolist() == near(fit.predict().tolist())
        with pytest.raises(glmfit.DataError, match="'B' looks like 'b'"):
            one.predict(data.assign(g="B"))
    assert np.isfinite(fit.validate(repeats=3).to_frame().estimate).all() and not recwarn


def test_a_first_gap_is_called_a_gap(data):
    fit = glmfit.logit("y ~ x + C(g, missing='unk')", data)
    with pytest.warns(glmfit.DataWarning, match="1 row in which g is missing. It never was"):
        found = fit.predict(data[:3].assign(g=data.g.mask(data.index == 1)))
    assert found.tolist() == near(fit.predict()[:3].mask(found.index == 1).tolist())
