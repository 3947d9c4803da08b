import datetime as dt
import enum
import json
import os
import pickle
import subprocess
import sys
from decimal import Decimal
from functools import cache
from itertools import product

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
from scipy import special

import glmfit
from glmfit.saving.file import checksum
from glmfit.saving.values import decode, encode
from tests.data.saved import make
from tests.support import dataset, near, simulated

fitted = cache(make.fitted)

# Names for formulas to use.
numpy, sine, expit = np, np.sin, special.expit
KNOTS, ORDER, SCORES = np.array([-0.5, 0.5]), ["c", "a", "b"], pd.Series({"a": 1.0, "b": 2.5, "c": 7.0})
TABLE, POWERS, EVERY_SITE = np.array([0, 1.0, 4.0, 5.0]), [2], list(range(2000))


def dose(values, power=1):
    return values**power


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(fit, path, functions=None):
    fit.save(path)
    return glmfit.load(path, functions)


def assert_same_predictions(got, want, data):
    assert np.array_equal(got.predict(data), want.predict(data), equal_nan=True)


def rewrite(path, change):
    """Edit a saved model, and give it a checksum that fits."""
    document = json.loads(path.read_text())
    change(document["model"])
    path.write_text(json.dumps(document | {"checksum": checksum(document["model"])}))


@pytest.mark.parametrize("name", make.MODELS)
def test_every_model_comes_back_the_same(name, path):
    fit = fitted(name)
    loaded = reloaded(fit, path)
    assert type(loaded) is type(fit)
    assert (str(loaded), str(loaded.ratios())) == (str(fit), str(fit.ratios()))
    assert make.numbers(loaded, name) == make.numbers(fit, name)
    for part in ("kind", "wording", "sample", "coefficients", "covariance", "estimation"):
        got, want = (vars(getattr(model, part)) for model in (loaded._model, fit._model))
        for name in want.keys() - {"index"}:
            np.testing.assert_equal(got[name], want[name], f"{part}.{name}")
    loaded.save(path.with_suffix(".again"))
    assert path.with_suffix(".again").read_text() == path.read_text()


@pytest.mark.parametrize(("version", "name"), [*product([1], make.MODELS), *product([2], make.EVERY)])
def test_released_files_still_load(version, name):
    lines = map(json.loads, (make.FOLDER / f"v{version}_expected.jsonl").read_text().splitlines())
    (expected,) = (line for line in lines if line["name"] == name)
    loaded = glmfit.load(make.FOLDER / f"v{version}_{name}.json")
    for key, values in make.numbers(loaded, name).items():
        assert list(map(float, values)) == near(list(map(float, expected[key])), 1e-11)
    assert loaded.formula in " ".join(str(loaded).split())


@pytest.mark.parametrize("name", make.MODELS)
def test_fits_pickle_with_their_rows(name):
    fit = make.fitted(name)
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy) == str(fit)
    assert copy.predict().equals(fit.predict())
    if name != "elastic_net":
        assert copy.separation.rows.equals(fit.separation.rows)


def test_another_process_predicts_to_the_last_digit(tmp_path):
    for name in make.MODELS:
        fitted(name).save(tmp_path / name)
    script = (
        "import glmfit, json, sys; from tests.data.saved.make import MODELS, numbers; "
        "print(json.dumps([numbers(glmfit.load(f'{sys.argv[1]}/{name}'), name) for name in MODELS]))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, check=True, cwd=make.FOLDER.parents[2]
    )
    assert json.loads(done.stdout) == [make.numbers(fitted(name), name) for name in make.MODELS]


@pytest.mark.parametrize(
    "terms",
    [
        "np.sin(x) + numpy.cos(z) + sine(u) + I(-x**2 / 2**-1) + I(np.pi * u % 1) + I(z ** POWERS[0])",
        "bs(x, knots=KNOTS) + cc(u, df=3, constraints='center') + poly(z, 2, raw=True)",
        "te(cr(x, df=3), cr(z, df=3), constraints='center') + poly(u, 3)[:, 1]",
        "C(g, Treatment('b')) + C(w, Poly) + C(flag, [[-1], [1]])",
        "C(g, levels=ORDER) + I((flag & (w > 1)) * 1) + TABLE[w]",
        "g.map(SCORES) + h.map({'hi': 2, 'lo': 0}):x + site.isin([1, 2]) + x.between(0, 1)",
        "np.where(x > 0, 'up', 'down') + np.clip(z, -1, 1) + u.clip(upper=3) + round(x) + I(g + h)",
        "g.str.upper() + h.str[0] + I((x > 0).astype(int)) + C(w.astype('str')) + np.digitize(u, [1, 2])",
        "I((x - x.mean()) / np.std(x)) + pd.cut(u, u.quantile([0, 0.5, 1]), include_lowest=True) + I(z / len(z))",
        "I(day.dt.month) + I((day - pd.Timestamp('2020-01-01')).dt.days ** 2) + `odd name` + Q('odd name'):x",
        "x + I(2 * x) + offset(np.log1p(u)) + g:h",
        "1",
    ],
)
@pytest.mark.filterwarnings("ignore:Aliased")
def test_formulas_that_can_be_saved(data, path, terms):
    data = data.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(data.site * 9, unit="D"))
    data["odd name"] = data.u**2
    fit = glmfit.logit(f"y ~ {terms}", data)
    assert_same_predictions(reloaded(fit, path), fit, data[::7])


@pytest.mark.parametrize(
    "options",
    [
        {"family": glmfit.Tweedie(1.5), "cluster": "site"},
        {"family": "negative_binomial", "theta": 2.0, "exposure": "u"},
        {"family": "quasipoisson", "link": "sqrt", "prob_weights": "u"},
    ],
)
def test_families_and_options(data, path, options):
    fit = glmfit.glm("count ~ .", data[["count", "x", "g", "u", "site"]], **options)
    loaded = reloaded(fit, path)
    assert str(loaded) == str(fit)
    assert vars(loaded.family) == vars(fit.family)
    assert_same_predictions(loaded, fit, data)


def test_a_fit_on_dask(data, path):
    fit = glmfit.logit("y ~ bs(x, df=4) + g", dd.from_pandas(data, 3))
    loaded = reloaded(fit, path)
    assert str(loaded.odds_ratios()) == str(fit.odds_ratios())
    assert loaded.predict(dd.from_pandas(data, 1)).compute().equals(fit.predict(data))


LEVELS = [
    [1, 2],
    [0.1, 1e-320],
    [False, True],
    ["é", "\N{SNOWMAN}"],
    [b"a", b"\xff"],
    [(1, "a"), (2, "b")],
    [Decimal("1.10"), Decimal("2")],
    [pd.Interval(-np.inf, 0.5), pd.Interval(0.5, np.inf)],
    [dt.date(2020, 1, 1), dt.date(2021, 1, 1)],
    [dt.time(1), dt.time(2, 30)],
    [dt.timedelta(1), dt.timedelta(2, 3, 4)],
    [dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.datetime(2020, 1, 2, 3, tzinfo=dt.UTC)],
    [pd.Timestamp("2020-01-01 00:00:00.000000001", tz="Europe/Paris"), pd.Timestamp("2020-07-01", tz="Europe/Paris")],
    [pd.Timedelta(1), pd.Timedelta(days=2)],
    [pd.Period("2020Q1"), pd.Period("2021Q3")],
]


@pytest.mark.parametrize("levels", LEVELS, ids=lambda levels: type(levels[0]).__name__)
def test_levels_keep_their_types(data, path, levels):
    back = decode(json.loads(json.dumps(encode(levels), allow_nan=False)))
    assert [(type(level), level, str(level)) for level in back] == [
        (type(level), level, str(level)) for level in levels
    ]
    data = data.assign(k=pd.Categorical.from_codes(data.flag, pd.Index(levels, dtype=object, tupleize_cols=False)))
    fit = glmfit.logit("y ~ x + k", data)
    loaded = reloaded(fit, path)
    assert str(loaded) == str(fit)
    assert_same_predictions(loaded, fit, data)


def test_the_file_is_strict_json_without_rows(path):
    def size(rows):
        data = simulated(rows).rename(index=lambda i: f"PRIVATE{i}")
        data.loc[data.g == "c", "y"] = 1
        with pytest.warns(glmfit.SeparationWarning):
            glmfit.logit(
                "y ~ x + g", data.assign(site="PRIVATE" + data.site.astype(str)), cluster="site", firth=False
            ).save(path)
        json.loads(path.read_text(), parse_constant=pytest.fail)
        assert "PRIVATE" not in path.read_text()
        return path.stat().st_size

    assert size(5000) < 1.2 * size(200)


def test_what_needs_the_rows_says_so(data, path):
    fit = glmfit.logit("y ~ x + g", data)
    fit.conf_int(ci="profile")
    loaded = reloaded(fit, path)
    for call in (loaded.predict, loaded.marginal_effects, loaded.design_matrix, lambda: loaded.anova("lr")):
        with pytest.raises(ValueError, match="needs the training rows"):
            call()
    assert loaded.conf_int(ci="profile").equals(fit.conf_int(ci="profile"))
    assert str(loaded.marginal_effects(new=data)) == str(fit.marginal_effects(new=data))
    assert str(loaded.wald_test("x = 0")) == str(fit.wald_test("x = 0"))
    assert str(loaded.odds_ratios(per={"x": 2})) == str(fit.odds_ratios(per={"x": 2}))
    with pytest.raises(ValueError, match="no training rows"):
        _ = reloaded(fitted("firth"), path).separation.rows


def test_the_caller_s_functions(data, path):
    fit = glmfit.logit("y ~ dose(u, power=2) + expit(x) + special.erf(z) + w.apply(dose)", data)
    functions = {"dose": dose, "expit": expit, "special": special}
    assert_same_predictions(reloaded(fit, path, functions), fit, data)
    with pytest.raises(glmfit.FormulaError, match=r"functions=\{'dose': dose\}"):
        glmfit.load(path)


class Scaled(glmfit.Link):
    def __init__(self, factor=2):
        self.factor = factor

    def apply(self, mu):
        return np.log(mu) / self.factor

    def inverse(self, eta):
        return np.exp(self.factor * eta)

    def slope(self, eta):
        return self.factor * self.inverse(eta)


class Counts(glmfit.Family):
    def variance(self, mu):
        return mu

    def unit_deviance(self, y, mu):
        return 2 * special.kl_div(y, mu)


def test_a_custom_link_and_family(data, path):
    fit = glmfit.glm("count ~ x", data, Counts(), Scaled(3))
    loaded = reloaded(fit, path, {"Counts": Counts, "Scaled": Scaled(3)})
    assert str(loaded) == str(fit)
    assert_same_predictions(loaded, fit, data)
    for link, message in ((Scaled, "other values than it did"), (np.exp, "must be a link")):
        with pytest.raises(glmfit.FormulaError, match=message):
            glmfit.load(path, {"Counts": Counts, "Scaled": link})


@patsy.stateful_transform
class shifted:
    def memorize_chunk(self, x):
        self.least = x.min()

    def memorize_finish(self):
        pass

    def transform(self, x):
        return x - self.least


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("x.rank()", r"call of rank\(\)"),
        ("x.apply(lambda v: v * v)", "Lambda"),
        ("shifted(x)", "stateful transform"),
        ("np.digitize(x, np.unique(x[x > 0]))", "could give away training rows"),
        ("I(x + site.isin(EVERY_SITE))", "EVERY_SITE has 2,000 values"),
        ("x + np.sort(z) - np.sort(z)", "none of the model's terms"),
    ],
)
def test_what_could_never_load_is_refused_when_saving(data, path, term, message):
    with pytest.raises(glmfit.FormulaError, match=message):
        glmfit.logit(f"y ~ {term}", data).save(path)
    assert not list(path.parent.iterdir())


def test_a_level_of_an_unknown_type_is_refused(data, path):
    first, second = enum.Enum("Arm", "FIRST SECOND")
    with pytest.raises(glmfit.DataError, match="Convert that column"):
        glmfit.logit("y ~ arm", data.assign(arm=data.flag.map({0: first, 1: second}))).save(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        fitted("logit").save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
    with pytest.raises(FileNotFoundError, match="no folder"):
        fitted("logit").save(path.parent / "absent" / "model.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged: it is not valid JSON"),
        (lambda text: text.replace('"values": [', '"values": [ 1.5, '), "changed after it was saved"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "Upgrade glmfit"),
        (lambda text: text.replace('"version": 2', '"version": "one"'), "damaged"),
        (lambda text: "", "not a saved glmfit model"),
        (lambda text: "[1]", "not a saved glmfit model"),
    ],
)
def test_damaged_and_newer_files(path, change, message):
    fitted("logit").save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(glmfit.DataError, match=message):
        glmfit.load(path)


def test_new_spacing_is_no_damage(path):
    fitted("logit").save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), newline="\r\n")
    assert_same_predictions(glmfit.load(path), fitted("logit"), dataset("birthwt"))


def expression(model, i):
    return model["design"]["factors"][i]["expression"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.pop("rank"), "lacks or misnames 'rank'"),
        (lambda model: model["coefficients"]["values"].pop(), "damaged"),
        (lambda model: model["design"]["terms"].pop(), "do not match the terms"),
        (lambda model: model["response"].update(type="builtins.print"), "damaged"),
        (lambda model: model.update(title={"$class": "builtins.print"}), "damaged"),
        (lambda model: model["design"].update(formula="low ~ print(age)"), "none of the model's terms"),
        (lambda model: expression(model, 1).update(code="log(lwt + print(1))"), r"call of print\(\)"),
        (lambda model: expression(model, 1).update(columns=["age"]), "does not use the columns"),
        (lambda model: expression(model, 1).update(names={"log": {"module": "os"}}), "damaged"),
        (lambda model: expression(model, 1).update(names={"log": {"numpy": "save"}}), "damaged"),
        (lambda model: expression(model, 1).update(names={"log": {"supplied": True}}), "functions="),
        (lambda model: expression(model, 0)["learned"][0]["state"].update(df=10**9), "no transform learns"),
    ],
)
def test_edits_with_a_valid_checksum(path, change, message, capsys):
    fitted("logit").save(path)
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        glmfit.load(path)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("term", "used", "other"),
    [
        ("f(x)", lambda x: x / 2, lambda x: x / 3),
        ("f(u)", lambda u: u > 2.5, lambda u: u >= 2.5),
        ("x.apply(f)", lambda x: max(x, 0), lambda x: max(x, 0.1)),
        ("f(g)", lambda g: g.map({"a": 1, "b": 2, "c": 4}), lambda g: g.map({"a": 2, "b": 1, "c": 4})),
    ],
)
def test_another_function_is_refused(data, path, term, used, other):
    f = used
    fit = glmfit.logit(f"y ~ {term}", data)
    assert_same_predictions(reloaded(fit, path, {"f": f}), fit, data)
    with pytest.raises(glmfit.FormulaError, match=r"functions\['f'\]"):
        glmfit.load(path, {"f": other})


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("term", ["C(name.str[0])", "I(name.str.len() > 10)", "name.str.startswith('A')"])
def test_the_input_of_a_term_is_not_listed(data, path, term, ordered):
    frame = data.assign(name=pd.Categorical([f"{'AB'[i % 2]} person {i}" for i in data.index], ordered=ordered))
    fit = glmfit.logit(f"y ~ {term}", frame)
    assert_same_predictions(reloaded(fit, path), fit, frame)
    assert "person" not in path.read_text()


@pytest.mark.parametrize("firth", [False, True])
def test_printing_does_not_change_the_file(data, path, firth):
    fresh, used = (glmfit.logit("y ~ x + g + flag", data, firth=firth) for _ in range(2))
    for table in (used, used.odds_ratios(), used.anova(), used.marginal_effects(), used.check()):
        str(table)
    fresh.save(path)
    used.save(path.with_suffix(".used"))
    assert path.with_suffix(".used").read_text() == path.read_text()
