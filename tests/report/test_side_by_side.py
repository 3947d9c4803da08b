import pytest

import glmfit
from tests.support import cell, near


def test_compare_holds_each_fits_own_numbers(data):
    small, big = glmfit.logit("y ~ x", data), glmfit.logit("y ~ x + z + g", data)
    table = glmfit.compare({"small": small, "big": big}, per={"z": 2})
    assert cell(table, "conf_low", model="small", term="x") == near(cell(small.odds_ratios(), "conf_low"))
    assert cell(table, "estimate", model="big", term="z") == near(cell(big.odds_ratios("z"), "estimate") ** 2)
    assert f"{big.aic:.1f}" in str(table) and "Different samples" not in str(table)


def test_compare_flags_other_rows_even_if_as_many(data):
    first = glmfit.logit("y ~ x", data[:200])
    assert "Different samples" in str(glmfit.compare([first, glmfit.logit("y ~ x", data[100:])]))
    assert "Different samples" in str(glmfit.compare([first, glmfit.logit("flag ~ x", data[:200])]))
    assert "Different samples" not in str(glmfit.compare([first, glmfit.logit("y ~ z", data[:200][::-1])]))


def test_unlike_models_are_compared_by_coefficients(data):
    probit = glmfit.glm("y ~ x", data, "binomial", "probit")
    table = glmfit.compare([glmfit.logit("y ~ x", data), probit])
    assert cell(table, "estimate", model="Model 2") == near(probit.params["x"])


def test_compare_refuses_what_is_no_list_of_fits(data):
    fit = glmfit.logit("y ~ x", data)
    with pytest.raises(TypeError, match="list"):
        glmfit.compare(fit)
    with pytest.raises(ValueError, match="nowhere"):
        glmfit.compare([fit], per={"nowhere": 2})


@pytest.mark.parametrize("options", [{}, {"cluster": "site"}, {"freq_weights": "w", "offset": "u"}])
def test_crude_models_use_the_rows_of_the_adjusted_one(data, options):
    gaps = data.assign(z=data.z.where(data.index % 5 > 0))
    table = glmfit.crude_and_adjusted("y ~ bs(x, df=4) + g + z", gaps, **options).to_frame()
    for model, formula in [("crude", "y ~ g"), ("crude", "y ~ bs(x, df=4)"), ("adjusted", "y ~ bs(x, df=4) + g + z")]:
        want = glmfit.logit(formula, gaps.dropna(), **options).odds_ratios().to_frame()
        got = table[(table.model == model) & table.term.isin(want.term)]
        assert list(got.conf_high) == near(list(want.conf_high))


def test_firth_fits_are_marked(endometrial):
    with pytest.warns(glmfit.SeparationWarning) as caught:
        table = glmfit.crude_and_adjusted("HG ~ NV + PI + EH", endometrial)
    assert "crude model of NV" in str(caught[1].message) and caught[1].filename == __file__
    assert list(table.to_frame()["method"]) == ["firth", "ml", "ml", "firth", "firth", "firth"]
    assert str(table).count("†") == 5


def test_crude_rate_ratios(data):
    table = glmfit.crude_and_adjusted("count ~ flag + x", data, "poisson", exposure="u")
    sums = data.groupby("flag")[["count", "u"]].sum()
    rates = sums["count"] / sums["u"]
    assert cell(table, "estimate", model="crude", term="flag") == near(rates[1] / rates[0])


def test_a_density_is_not_compared_with_a_probability(data):
    logit = glmfit.logit("y ~ x", data)
    for other in (glmfit.glm("y ~ x", data, "gaussian"), glmfit.conditional_logit("y ~ x", data, "site")):
        assert "Different kinds of likelihood" in str(glmfit.compare([logit, other]))
    assert "Different" not in str(glmfit.compare([logit, glmfit.glm("y ~ x", data, "binomial", "probit")]))


def test_the_reference_class_does_not_change_the_sample(data, tmp_path):
    first, second = glmfit.multinomial("g ~ x", data), glmfit.multinomial("g ~ x", data, reference="c")
    other = glmfit.multinomial("g ~ x", data.assign(g=data.g.mask(data.index < 20, "a")))
    first.save(tmp_path / "fit.json")
    for one in (first, glmfit.load(tmp_path / "fit.json")):
        assert ["Different" in str(glmfit.compare([one, rival])) for rival in (second, other)] == [False, True]


def test_compare_says_why_it_takes_no_penalised_fit(data):
    with pytest.raises(TypeError, match=r"penalised fit \(Model 2\).*roc"):
        glmfit.compare([glmfit.logit("y ~ x", data), glmfit.elastic_net("y ~ x", data, alpha=0.01)])


def test_a_caution_says_which_ratios_it_is_about():
    with pytest.warns(glmfit.SeparationWarning, match="In the (adjusted|crude) model"):
        text = " ".join(str(glmfit.crude_and_adjusted("HG ~ NV + PI", glmfit.datasets.load("endometrial"))).split())
    assert "The adjusted ratios use Firth" in text and "All estimates" not in text


@pytest.mark.parametrize(("a", "b"), [("x", "flag"), ("x", "g"), ("g", "h"), ("g", "C(w)")])
def test_an_interaction_is_one_row_whichever_way_it_is_written(data, a, b):
    first, second = glmfit.logit(f"y ~ {a} * {b}", data), glmfit.logit(f"y ~ {b} * {a}", data)
    assert str(glmfit.compare([first, second], digits=4)) == str(glmfit.compare([first, first], digits=4))


def test_ratios_within_groups_are_told_from_population_averaged_ones(data):
    mixed, plain = glmfit.logit("y ~ x + (1 | site)", data), glmfit.logit("y ~ x", data)
    gee = glmfit.logit("y ~ x", data, cluster="site", correlation="exchangeable")
    assert "Model 1 hold within a group" in str(glmfit.compare([mixed, gee]))
    assert "hold within a group" not in str(glmfit.compare([plain, gee]))
