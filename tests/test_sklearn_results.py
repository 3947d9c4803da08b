"""What `result_` does after class weights, and after a fit to a matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import glmfit
from glmfit.sklearn import GLMClassifier
from tests.support import near


def reloaded(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    return glmfit.load(tmp_path / "fit.json")


@pytest.mark.parametrize("alpha", [0, 0.01])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.3, 1: 7}])
def test_class_weights_are_judged_on_the_real_rows(data, class_weight, weights, alpha, tmp_path):
    data = data.assign(y=data.y * (data.u > 3))
    model = GLMClassifier(alpha=alpha, class_weight=class_weight).fit(data[["x"]], data.y, weights and data[weights])
    scored = data.assign(risk=model.predict_proba(data[["x"]])[:, 1])
    real, fit = glmfit.assess("y", "risk", scored, freq_weights=weights), model.result_
    new = data.assign(**{"var_weights=": data.w}) if weights else data
    for call in ("roc", "classification", "decision_curve", "calibration", "lift"):
        expected = getattr(real, call)().to_frame().select_dtypes("number")
        expected = expected[["estimate"]] if call == "calibration" else expected
        for table in (getattr(fit, call)(), getattr(reloaded(fit, tmp_path), call)(new)):
            assert table.to_frame()[expected.columns].to_numpy(float) == near(expected.to_numpy(float))
            assert "reweighted classes" in str(table)
    assert "reweighted classes" in fit.equation() and "reweighted classes" in str(fit)
    validated = fit.validate("cv", folds=3).to_frame().set_index("term")
    assert validated.apparent["brier"] == near(real.calibration().brier)
    assert validated.estimate["intercept"] == pytest.approx(real.calibration().intercept, abs=0.2)


def test_class_weights_of_several_classes(data):
    model = GLMClassifier(class_weight={"a": 2.2, "b": 0, "c": 0.7, "d": 1}).fit(
        data[["x"]], data.g.mask(data.u > 3, "d")
    )
    counts = data.g.mask(data.u > 3, "d").value_counts().drop("b").to_dict()
    assert model.result_.classification().confusion.sum(axis=1).to_dict() == counts


@pytest.mark.parametrize("alpha", [0, 0.03])
@pytest.mark.parametrize("outcome", ["y", "g"])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, np.asarray])
def test_a_result_scores_the_matrix_that_it_was_fitted_to(data, form, outcome, alpha, tmp_path):
    dense = np.c_[data.x, data.z * (data.u > 3), pd.get_dummies(data.w, drop_first=True)].astype(float)
    model = GLMClassifier(alpha=alpha).fit(form(dense), data[outcome])
    expected = model.predict_proba(dense)[:, 1] if outcome == "y" else model.predict_proba(dense)
    gap = np.vstack([dense[:2], np.full(4, np.nan)])
    for fit in (model.result_, reloaded(model.result_, tmp_path)):
        assert fit.predict(form(dense)).to_numpy() == near(expected)
        assert fit.predict_class(form(dense)).tolist() == model.predict(dense).tolist()
        assert np.isnan(fit.predict(form(gap)).to_numpy()[2]).all() or not fit.params.to_numpy().all()
        for wrong in (dense[:, :3], np.c_[dense, dense]):
            with pytest.raises(glmfit.DataError, match="Pass the columns that the fit had"):
                fit.predict(form(wrong))
        with pytest.raises(glmfit.DataError, match="assess"):
            fit.roc(form(dense))


def test_a_matrix_cannot_stand_for_named_columns(data):
    with pytest.raises(glmfit.DataError, match=r"columns by name \('x', 'z'\)"):
        glmfit.logit("y ~ x + z", data).predict(data[["z", "x"]].to_numpy())
