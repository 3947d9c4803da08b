import pytest

import glmfit
from tests.support import cell, near


def test_a_penalised_fit_is_judged_by_its_own_predictions(data, tmp_path):
    fit, test = glmfit.elastic_net("y ~ x + z + g", data[:200], alpha=0.02), data[200:]
    fit.save(tmp_path / "fit.json")
    risk = fit.predict(test).to_numpy()
    ranked = risk[test.y == 1][:, None] > risk[test.y == 0]
    for one in (fit, glmfit.load(tmp_path / "fit.json")):
        assert cell(one.roc(test).auc, "estimate") == near(ranked.mean())
        assert one.calibration(test).brier == near(((risk - test.y) ** 2).mean())
        assert one.classification(test, 0.4).accuracy == near(((risk >= 0.4) == test.y).mean())


def test_several_penalised_classes_are_judged(data):
    fit = glmfit.elastic_net("g ~ x + y", data, "multinomial", alpha=0.01)
    assert fit.classification().accuracy == near((fit.predict_class() == data.g).mean())


def test_what_a_penalised_fit_lacks_names_a_remedy(data):
    fit = glmfit.elastic_net("count ~ x", data, "poisson", alpha=0.01)
    for name, remedy in [("vif", "glmfit.logit"), ("plot_effect", "marginal_")]:
        with pytest.raises(AttributeError, match=remedy):
            getattr(fit, name)
    with pytest.raises(ValueError, match="validate"):
        fit.roc()
