"""What is written in a formula is honoured or refused."""

import pickle
import types

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import glmfit
from glmfit.sklearn import GLMClassifier
from tests.support import near


def slopes(fit):
    return list(fit.params)


@pytest.mark.parametrize(
    "left", ["C(y, Treatment(1))", "C(y, levels=[1, 0])", "pd.Categorical(y, [1, 0])", "C(C(y, Treatment(1)))"]
)
def test_the_reference_of_an_outcome_is_not_its_event(data, left):
    for model, options in ((glmfit.logit, {}), (glmfit.conditional_logit, {"strata": "site"})):
        assert slopes(model(f"{left} ~ x", data, **options)) == near(list(-model("y ~ x", data, **options).params))
    nets = [glmfit.elastic_net(f"{side} ~ x", data, alpha=0.001) for side in (left, "I(1 - y)")]
    assert slopes(nets[0]) == near(slopes(nets[1]))
    with pytest.raises(glmfit.FormulaError, match="event=1"):
        glmfit.logit(f"{left} ~ x", data, event=1)


def test_the_order_of_classes_can_be_written_on_the_left(data):
    got, want = glmfit.multinomial("C(g, Treatment('c')) ~ x", data), glmfit.multinomial("g ~ x", data, "c")
    assert got.params.to_dict() == near(want.params.to_dict())
    got, want = glmfit.ordinal("C(g, levels=['c', 'a', 'b']) ~ x", data), glmfit.ordinal("g ~ x", data, list("cab"))
    assert got.params.to_dict() == near(want.params.to_dict())


@pytest.mark.parametrize(
    ("model", "left", "options"),
    [
        ("logit", "C(y, Sum)", {}),
        ("logit", "C(y, Treatment(1))", {"trials": "w"}),
        ("ordinal", "C(g, Treatment('b'))", {}),
        ("ordinal", "C(g, levels=['c', 'a', 'b'])", {"order": list("abc")}),
        ("multinomial", "C(g, Treatment('b'))", {"reference": "c"}),
    ],
)
def test_a_coding_of_the_outcome_without_one_meaning_is_refused(data, model, left, options):
    with pytest.raises(glmfit.FormulaError):
        getattr(glmfit, model)(f"{left} ~ x", data, **options)


def cubed_if(flag, values):
    return (flag & 1) * values**3


@pytest.mark.parametrize(
    "term",
    [
        "I((flag & 1) * big**3)",
        "I((flag & 1) * np.power(big, 3))",
        "I((flag & 1) * big.pow(3))",
        "I(flag * big.astype(int)**3)",
        "cubed_if(flag, big)",
    ],
)
@pytest.mark.parametrize("dtype", ["int32", "uint64", "Int64"])
def test_whole_numbers_never_wrap_round(data, term, dtype):
    frame = data.assign(big=((data.site + 1) * 10**7).astype(dtype), flag=data.flag * 1)
    want = glmfit.logit("y ~ c", frame.assign(c=frame.flag * frame.big.astype(float) ** 3))
    assert slopes(glmfit.logit(f"y ~ {term}", frame)) == near(slopes(want))


def test_nor_do_they_inside_a_factor(data):
    frame = data.assign(big=(data.site * 10**7).astype("uint32"))
    assert glmfit.logit("y ~ C(big**3 > 1e22)", frame).llf == near(glmfit.logit("y ~ I(site > 2)", frame).llf)


LIMITS = {"cut": 0.0}


def above(values):
    return values > LIMITS["cut"]


class Scaler:
    size = 1.0

    def apply(self, values):
        return values * self.size


scaler = Scaler()


def test_a_change_to_what_the_formula_calls_is_refused(data, monkeypatch):
    module, power = types.ModuleType("mine"), 1
    module.cut = 0.0

    def raised(values):
        return values**power

    fits = [
        glmfit.logit("y ~ above(x)", data),
        glmfit.logit("y ~ I(x > module.cut)", data),
        glmfit.logit("y ~ scaler.apply(x)", data),
        glmfit.logit("y ~ raised(x)", data),
    ]
    copied = pickle.dumps(fits[0])
    monkeypatch.setitem(LIMITS, "cut", 0.5)
    monkeypatch.setattr(Scaler, "size", 2.0)
    module.cut, power = 1e-9, 3
    for fit in [*fits, pickle.loads(copied)]:
        for call in (lambda fit: fit.predict(data), lambda fit: fit.marginal_effects()):
            with pytest.raises(glmfit.FormulaError, match="changed since the fit"):
                call(fit)


def test_a_function_may_count_its_calls(data):
    calls = []

    def counted(values):
        calls.append(len(values))
        return values

    fit = glmfit.logit("y ~ counted(x)", data)
    for _ in range(2):
        assert list(fit.predict(data)) == near(list(glmfit.logit("y ~ x", data).predict()))


def test_arrow_dictionaries_keep_their_order(data):
    order = ["b", "c", "a"]
    frame = data.assign(g=pd.Categorical(data.g, order, ordered=True)).sort_values("g")[["y", "x", "g"]]
    parts = [frame.g[frame.g == "c"], frame.g[frame.g != "a"], frame.g[frame.g != "b"]]
    frame = frame.loc[np.concatenate([part.index for part in parts])]
    column = pa.chunked_array([pa.array(part.cat.remove_unused_categories()) for part in parts])
    table = pa.table({"y": frame.y.to_numpy(), "x": frame.x.to_numpy(), "g": column})
    for given in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        for model, formula in ((glmfit.logit, "y ~ g"), (glmfit.ordinal, "g ~ x")):
            assert model(formula, given).params.to_dict() == near(model(formula, frame).params.to_dict())


@pytest.mark.parametrize("dtype", ["category", object])
def test_a_number_with_a_value_label_is_refused(data, dtype):
    frame = data.assign(age=pd.Series(data.index % 15, dtype=object).replace({14: "refused"}).astype(dtype))
    for model, formula in ((glmfit.logit, "y ~ age"), (glmfit.multinomial, "age ~ x"), (glmfit.logit, "age ~ x")):
        with pytest.raises(glmfit.DataError, match="refused"):
            model(formula, frame)
    assert len(glmfit.glm("x ~ C(age)", frame, "gaussian").params) == 15


def cycled(data, categories, ordered):
    return data.assign(v=pd.Categorical.from_codes(data.index % len(categories), categories, ordered))


@pytest.mark.parametrize(
    ("categories", "ordered"),
    [
        ([*map(str, range(18)), "18 or more"], False),
        (["none", *"12345678"], True),
        (["none", 1.0, 2.0, 3.0, 4.0, 5.0], False),
        (["never", 2, 3, 4, "always"], True),
    ],
)
def test_categories_that_may_be_a_number_are_refused(data, categories, ordered):
    frame = cycled(data, categories, ordered)
    with pytest.raises(glmfit.DataError, match=r"number with labels.*C\(v\)"):
        glmfit.logit("y ~ v", frame)
    assert len(glmfit.glm("x ~ C(v)", frame, "gaussian").params) == len(categories)


def test_a_stata_count_with_one_label_is_refused(data, tmp_path):
    path = tmp_path / "counts.dta"
    data[["y"]].assign(v=data.index % 9).to_stata(path, value_labels={"v": {0: "none"}})
    frame = pd.read_stata(path)
    for given in (frame, frame[frame.v != "none"]):
        with pytest.raises(glmfit.DataError, match=r"'none'.*convert_categoricals=False"):
            glmfit.logit("y ~ v", given)


@pytest.mark.parametrize(
    ("categories", "ordered"),
    [
        (list(range(15)), True),
        (list(map(str, range(15))), False),
        ([0, 1, 2, 3, 4, "5+"], True),
        (["none", 1, 2, "3 or more"], True),
        ([1, 2, 3, 4, "unknown"], False),
        ([*"1234", "unknown"], True),
        ([*map(str, range(1, 23)), "X", "Y"], False),
        ([*(f"{k:02}" for k in range(1, 13)), "abroad"], False),
        (["under 5", *(f"{k}-" for k in range(5, 80, 5))], True),
    ],
)
def test_true_factors_with_numbers_stay_quiet(data, categories, ordered):
    frame = cycled(data, categories, ordered)
    means = frame.groupby("v", observed=True).x.mean()
    assert list(glmfit.glm("x ~ 0 + v", frame, "gaussian").params) == near(list(means))


@pytest.mark.parametrize("name", ["inf", "nan", "bdi.2m", "pretest.1", "1st", "a.1.b", "2.5mg"])
@pytest.mark.parametrize("terms", ["{}", "z * {}", "exp({} / 2.5e0) + {}.abs()"])
def test_names_that_are_no_python(data, tmp_path, name, terms):
    frame = data.rename(columns={"x": name})
    glmfit.logit("y ~ " + terms.format(name, name), frame).save(tmp_path / "model.json")
    want = glmfit.logit("y ~ " + terms.format("x", "x"), data)
    assert list(glmfit.load(tmp_path / "model.json").predict(frame)) == near(list(want.predict()))


@pytest.mark.parametrize("levels", [["g"], ["g", "site"]])
def test_index_levels_serve_as_columns(data, levels):
    frame = data[["y", "x", "g", "site"]].set_index(levels)
    fit, want = (glmfit.logit("y ~ x + g", given, cluster="site") for given in (frame, data))
    assert list(fit.bse) + list(fit.predict(frame)) == near(list(want.bse) + list(want.predict()))
    estimator = GLMClassifier("x + g").fit(frame[["x"]], frame.y)
    assert list(estimator.predict_proba(frame[["x"]])[:, 1]) == near(list(want.predict()))
    if len(levels) == 1:
        assert glmfit.logit("y ~ x + g", dd.from_pandas(frame, 2)).llf == near(want.llf)
    assert list(glmfit.logit("y ~ .", frame[["y", "x"]]).params.index) == ["Intercept", "x"]


@pytest.mark.parametrize("values", [["-1", "0", "1"], ["-1.5", "2.5", "3.5-"], ["-1", "-2", "3-"]])
def test_negative_numbers_are_no_bands(data, values):
    with pytest.raises(glmfit.DataError, match="stored as text"):
        glmfit.logit("y ~ v", data.assign(v=data.g.map(dict(zip("abc", values)))))


@pytest.mark.parametrize(
    "bands",
    [
        ["<50", "50-", "60+"],
        ["0", "1-", "5-"],
        ["18.5-", "25-", "30-"],
        ["-69", "70-79", "80-"],
        ["-69", "70-", "80-"],
        ["–18.4", "18.5–24.9", "25–"],
        ["-$999", "$1,000-$1,999", "$2,000-"],
    ],
)
def test_open_bands_are_labels(data, bands):
    frame = data.assign(band=data.g.map(dict(zip("abc", bands))))
    assert glmfit.logit("y ~ band", frame).llf == near(glmfit.logit("y ~ g", frame).llf)


def test_a_sum_of_thousands_of_items(data, tmp_path):
    random = np.random.default_rng(1)
    items, signs = pd.DataFrame(random.integers(0, 5, (len(data), 2000))).add_prefix("q"), random.choice([1, -1], 2000)
    total = " ".join(f"{'+' if sign > 0 else '-'} {name}" for sign, name in zip(signs, items))
    glmfit.logit(f"y ~ I({total})", pd.concat([items, data.y], axis=1)).save(tmp_path / "model.json")
    want = glmfit.logit("y ~ total", data.assign(total=items @ signs)).predict()
    assert list(glmfit.load(tmp_path / "model.json").predict(items)) == near(list(want))


@pytest.mark.parametrize("right", ["0 + {}", "0 + {} * x", "x:{}"])
def test_a_factor_with_a_column_for_every_level_keeps_its_reference(data, right):
    fit = glmfit.logit("y ~ " + right.format("C(g, Treatment('b'))"), data)
    assert fit.marginal_effects("g").to_frame()["contrast"].tolist() == ["a - b", "c - b"]
    with pytest.raises(glmfit.FormulaError, match="not among the levels"):
        glmfit.logit("y ~ " + right.format("C(g, Treatment('d'))"), data)


@pytest.mark.parametrize("right", ["0 + {} * x", "0 + {0} + x:{0}"])
def test_a_ratio_holds_at_the_reference_that_its_note_names(data, right, tmp_path):
    fit = glmfit.logit("y ~ " + right.format("C(g, Treatment('b'))"), data)
    fit.save(tmp_path / "fit.json")
    slope = glmfit.logit("y ~ x", data[data.g == "b"]).params["x"]
    for model in (fit, glmfit.load(tmp_path / "fit.json")):
        table = model.odds_ratios("x", between=(0, 1))
        assert "holds at g = b" in str(table)
        assert table.to_frame()["estimate"].item() == near(np.exp(slope))


@pytest.mark.parametrize("term", ["C(g, levels=3)", "C(g, Treatment(['a']))"])
def test_levels_and_a_reference_of_the_wrong_type_are_refused(data, term):
    with pytest.raises(glmfit.FormulaError, match="levels"):
        glmfit.logit(f"y ~ {term}", data)


@pytest.mark.parametrize(("term", "as_data"), [("listed", pd.DataFrame), ("array", dict), ("box['u']", pd.DataFrame)])
def test_a_callers_value_for_each_row_is_never_paired_with_new_rows(data, term, as_data):
    listed, array, box = data.u.tolist(), data.u.to_numpy(), {"u": data.u.to_numpy()}  # noqa: F841
    fit = glmfit.logit(f"y ~ I(x * {term})", as_data(data))
    assert slopes(fit) == near(slopes(glmfit.logit("y ~ I(x * u)", data)))
    with pytest.raises(glmfit.FormulaError, match="depends on the other rows"):
        fit.predict(data[::-1])


@pytest.mark.parametrize(("spline", "df"), [("bs", 5), ("ns", 3), ("cr", 4), ("cc", 3)])
def test_a_splines_df_must_agree_with_its_knots(data, spline, df):
    assert len(glmfit.logit(f"y ~ 0 + {spline}(x, df={df}, knots=[0, 1])", data).params) == df
    with pytest.raises(glmfit.FormulaError, match="goes with 3 knots, not 2"):
        glmfit.logit(f"y ~ 0 + {spline}(x, df={df + 1}, knots=[0, 1])", data)


def test_a_transforms_options_cannot_be_columns(data):
    with pytest.raises(glmfit.FormulaError, match="where an option belongs"):
        glmfit.logit("y ~ poly(x, z, degree=2)", data)


def test_a_bracket_in_a_string_does_not_hide_the_comma_of_cbind(data):
    fit = glmfit.logit("cbind(I(y * (g != '(')), w) ~ x", data)
    assert slopes(fit) == near(slopes(glmfit.logit("cbind(y, w) ~ x", data)))
