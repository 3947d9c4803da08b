"""Seeded properties of the whole formula layer."""

import contextlib
import warnings

import numpy as np
import pandas as pd
import patsy
import pytest

import glmfit
from glmfit.design.layout import Layout
from glmfit.formula import builder
from tests.support import near, simulated

FACTORS = [
    *["x", "z", "g", "h", "flag", "C(w)", "np.log(u)", "I(x ** 2)", "I(z > 0)", "center(u)", "standardize(z)"],
    *[
        "C(g, Sum)",
        "C(w, Poly)",
        "C(g, Helmert)",
        "C(w, Diff)",
        "C(h, Treatment('lo'))",
        "C(g, levels=['c', 'a', 'b'])",
    ],
    *["bs(u, df=4)", "bs(x, knots=[0], degree=2)", "cr(z, df=3)", "cr(x, df=3, constraints='center')", "cc(u, df=3)"],
    *["te(cr(x, df=3), cc(z, df=2), constraints='center')", "shifted(x)", "Q('u')", "pd.cut(u, [0, 2, 5])"],
]


def shifted(values):
    return values + 1


def random_terms(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(FACTORS)
    left, right = random_terms(rng, depth - 1), random_terms(rng, depth - 1)
    if rng.random() < 0.1:
        return f"({left} + {right} + flag) ** 2"
    return f"({left} {rng.choice(['+', '+', '+', ':', '*', '/'])} {right})"


@pytest.mark.parametrize("seed", range(80))
def test_design_equals_patsy(seed, monkeypatch):
    rng, frame = np.random.default_rng(seed), simulated(120, seed)
    monkeypatch.setattr(builder, "_DENSE_VALUES", seed % 2 * 10**9)
    right = rng.choice(["", "", "0 + "]) + random_terms(rng, 2) + rng.choice(["", "", " - 1", " + x"])
    with warnings.catch_warnings(action="ignore"):
        want = patsy.dmatrix(right, frame, return_type="dataframe")
        try:
            fit = glmfit.glm(f"size ~ {right}", frame, "gaussian")
        except glmfit.FormulaError as error:
            assert "crossed with itself" in str(error)
            return
        pd.testing.assert_frame_equal(fit.design_matrix(), want, check_column_type=False, rtol=1e-9, atol=1e-11)
        assert fit.predict(frame[:7]).to_numpy() == pytest.approx(fit.predict().to_numpy()[:7], abs=1e-6)


FORMULA = "y ~ x * g + bs(u, df=4) + C(w) + flag + h"
CHANGES = {
    "row order": lambda frame: frame.sample(frac=1, random_state=0),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "small types": lambda frame: frame.astype({"w": "uint8", "flag": "float32", "y": bool}),
    "categories": lambda frame: frame.astype(
        {"g": pd.CategoricalDtype(["_", "a", "b", "c"], ordered=True), "w": "category"}
    ),
    "units": lambda frame: frame.assign(u=frame.u * 1e9 + 1e11),
    "index": lambda frame: frame.set_index(["g", "h"], drop=False),
    "padded names": lambda frame: frame.rename(columns=lambda name: f" {name}"),
    "padded labels": lambda frame: frame.assign(g=frame.g.where(frame.x > 0, " " + frame.g + "\u00a0")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_results_do_not_depend_on_how_the_data_are_held(data, change):
    want, got = glmfit.logit(FORMULA, data), glmfit.logit(FORMULA, CHANGES[change](data))
    assert got.params.to_dict() == near(want.params.to_dict(), 1e-8)
    assert got.bse.to_dict() == near(want.bse.to_dict(), 1e-7)


@pytest.mark.parametrize("rows", [7, 64])
def test_results_do_not_depend_on_the_block_size(data, rows, monkeypatch):
    want = glmfit.logit(FORMULA, data, cluster="site")
    monkeypatch.setattr(builder, "_DENSE_VALUES", 0)
    monkeypatch.setattr(Layout, "block_rows", rows)
    got = glmfit.logit(FORMULA, data, cluster="site")
    assert list(got.bse) == near(list(want.bse), 1e-9)
    assert list(got.marginal_effects().to_frame().std_error) == near(list(want.marginal_effects().to_frame().std_error))


@contextlib.contextmanager
def only_our_errors():
    with warnings.catch_warnings(action="error"), contextlib.suppress(glmfit.FormulaError, glmfit.DataError):
        for category in (glmfit.DataWarning, glmfit.SeparationWarning, glmfit.ConvergenceWarning):
            warnings.simplefilter("ignore", category)
        yield


TOKENS = [
    *"xgy.+-*:/()~01,^|`'[]{}=#\\$%",
    " ",
    "**",
    "2",
    "I(",
    "C(",
    "log(",
    "bs(",
    "poly(",
    "offset(",
    "é",
    "class",
    "np.",
    "Q(",
]


def test_odd_formulas_raise_only_our_errors(data):
    rng, fitted = np.random.default_rng(0), 0
    for _ in range(2500):
        with only_our_errors():
            glmfit.logit(
                "y ~ " * (rng.random() < 0.9) + "".join(rng.choice(TOKENS, rng.integers(0, 7))), data[["y", "x", "g"]]
            )
            fitted += 1
    assert fitted > 20


ODD_COLUMNS = [
    [None] * 6,
    [1, "a", None, 2.5, True, b"x"],
    [[1], [2], [1], [2], [1], [2]],
    [1j, 2, 3, 4, 5, 6],
    [np.inf, 1, 2, 3, 4, 5],
    [1e200, 1, 2, 3, 4, 5],
    [1e-200, 2e-200, 0, 0, 3e-200, 0],
    [10**30, 1, 2, 3, 4, 5],
    ["", " ", "a", "a", "b", "b"],
    [(1, 2), (1, 2), (3, 4), (3, 4), (1, 2), (3, 4)],
    [True, False, None, True, False, True],
    [0, 0, 0, 0, 0, 0],
    pd.to_timedelta(range(6), "D"),
    pd.period_range("2020", periods=6, freq="M"),
    pd.date_range("2020", periods=6, tz="UTC"),
    pd.interval_range(0, 2).repeat(3),
    pd.arrays.SparseArray([0, 1, 0, 2, 0, 1]),
    np.arange(6, dtype="float16"),
    np.arange(6, dtype="uint64") + 2**63,
]


@pytest.mark.parametrize("column", ODD_COLUMNS, ids=lambda column: repr(column[0]))
def test_odd_columns_raise_only_our_errors(column):
    frame = pd.DataFrame({"y": [0, 1, 1, 0, 0, 1], "x": [1, 2, 3, 4, 5, 7], "odd": column})
    plain = glmfit.logit("y ~ x", frame)
    for formula in (
        "y ~ odd",
        "y ~ C(odd)",
        "odd ~ x",
        "y ~ x:odd",
        "y ~ log(odd)",
        "y ~ center(odd)",
        "y ~ offset(odd)",
    ):
        for rows in (frame, frame[:1], frame[:0]):
            with only_our_errors():
                assert len(glmfit.logit(formula, rows).predict(frame)) == 6
    with only_our_errors():
        assert len(plain.predict(frame.assign(x=frame.odd))) == 6
    for option in ("freq_weights", "prob_weights", "cluster", "offset"):
        with only_our_errors():
            glmfit.logit("y ~ x", frame, **{option: "odd"})


@pytest.mark.parametrize("code", ["poly(u, 2)", "np.c_[u, x]"])
def test_an_offset_of_several_columns_is_refused(data, code):
    with pytest.raises(glmfit.FormulaError, match=r"An offset is one number for each row, but .* has 2 columns"):
        glmfit.logit(f"y ~ x + offset({code})", data)
