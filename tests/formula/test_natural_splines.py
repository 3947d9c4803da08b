"""The values are those of R 4.5's splines::ns, and of Hmisc::rcspline.eval, which rms::rcs calls."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import glmfit
from glmfit.design.source import MemorySource
from glmfit.formula.quantiles import Sample
from glmfit.formula.transforms import TRANSFORMS
from tests.support import cell, near

TERMS = ["rcs(x, 4)", "rcs(np.maximum(x, 0), 4)", "rcs(x, [-1, 0, 1])", "ns(x, df=3)", "ns(x, knots=[0, 1])"]


def roots(count, *ties):
    """√1 to √count, and each (value, times) of the ties."""
    return np.concatenate([np.sqrt(np.arange(1, count + 1)), *(np.full(times, value) for value, times in ties)])


def learned(name, x, *args, **options):
    """The state, which must be the same from distinct values with weights, in two chunks."""
    values, counts = np.unique(x, return_counts=True)
    chunks = [Sample((values[k::2],), 1.0 * counts[k::2]) for k in (0, 1)]
    plain, weighted = (TRANSFORMS[name].learn(MemorySource(s), *args, **options) for s in ([Sample((x,))], chunks))
    assert weighted["knots"] == near(plain["knots"])
    return plain


def columns(name, x, *args, **options):
    """Below, inside and above the data."""
    return TRANSFORMS[name].apply(learned(name, x, *args, **options), np.array([-3.0, 4, 30]))


@pytest.mark.parametrize(
    ("x", "knots"),
    [
        (roots(200), [4.571531721, 10.02493781, 13.42012948]),
        (roots(200), [3.308907434, 8.405307445, 11.41707336, 13.78586006]),
        (roots(200), [2.444154199, 6.122227409, 8.306120424, 10.02493781, 11.48948727, 12.78734862, 13.96513404]),
        (roots(60), [2.236067977, 4.652671737, 6.272843061, 7.483314774]),
        (roots(200, (0, 100)), [1, 3.449353933, 10.04987562, 13.78767137]),
        (roots(200, (0, 50), (20, 50)), [1, 10.02493781, 14.14213562]),
        (roots(60, (0, 50), (20, 50)), [1, 2.200657781, 5.522494969, 7.493292723, 7.745966692]),
        (roots(200, (0, 50), (5, 50)), [0, 5, 9.764701964, 13.60330607]),
    ],
)
def test_harrells_knots(x, knots):
    assert learned("rcs", x, len(knots))["knots"] == near(knots)


def test_ties_that_change_the_number_of_knots_get_a_warning():
    with pytest.warns(glmfit.DataWarning, match="rcs.. has 4"):
        assert learned("rcs", np.repeat(np.arange(1.0, 7), 20), 5)["knots"] == [2, 3, 4, 5]
    with pytest.warns(glmfit.DataWarning, match="too tied"):
        assert learned("rcs", roots(80, (3, 200)), 4)["knots"] == near([3, 5.493393216, 8.127104123])


def test_harrells_columns():
    expected = [[-3, 0, 0], [4, 0.33333333333, 0.012345679012], [30, 40.5555555556, 18.4074074074]]
    assert columns("rcs", roots(200), [10, 1, 3, 6]) == near(np.array(expected))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"df": 4},
            [
                [0, 0.18408540161, -0.58627004236, 0.40218464075],
                [0.043395885564, -0.12048497344, 0.3837171762, -0.26323220275],
                [0, -8.6540166121, 2.3163622152, 7.3376543969],
            ],
        ),
        (
            {"df": 2, "lower_bound": 2, "upper_bound": 10},
            [[-0.83301824128, 0.61768553846], [0.31639673375, -0.21682251697], [-1.5363161545, 7.7004556839]],
        ),
        (
            {"knots": [9, 5]},
            [
                [0.27526947109, -0.76466746094, 0.48939798985],
                [-0.11062782329, 0.48565718381, -0.31082746639],
                [-3.6982939665, 1.0217235456, 3.6765704209],
            ],
        ),
    ],
)
def test_the_columns_of_ns(options, expected):
    assert columns("ns", roots(200), **options) == pytest.approx(np.array(expected), abs=1e-9)


def test_a_knot_on_the_boundary_moves_inwards():
    expected = [
        [0.19083812997, -0.68744479106, 0.49660666109],
        [0.084873426891, 0.50222649395, -0.35035351807],
        [-2.9734529853, 1.1872752744, 2.7861777109],
    ]
    with pytest.warns(glmfit.DataWarning, match="inwards"):
        assert columns("ns", roots(200, (0, 150)), df=3) == pytest.approx(np.array(expected), abs=1e-9)


@pytest.mark.parametrize("term", TERMS)
def test_weights_partitions_and_files_keep_the_knots(data, term, tmp_path):
    formula, repeated = f"y ~ {term} + g", data.loc[data.index.repeat(data.w)]
    fit = glmfit.logit(formula, repeated)
    for frame in (data, dd.from_pandas(data, 3)):
        assert glmfit.logit(formula, frame, freq_weights="w").params.tolist() == near(fit.params.tolist())
    fit.save(tmp_path / "fit.json")
    assert glmfit.load(tmp_path / "fit.json").predict(data).tolist() == near(fit.predict(data).tolist())


@pytest.mark.parametrize("term", TERMS)
def test_far_values_are_on_a_line(data, term):
    fit = glmfit.glm(f"z ~ {term}", data, "gaussian")
    with pytest.warns(glmfit.DataWarning, match="extrapolated"):
        near_by, further, far = fit.predict(pd.DataFrame({"x": [10, 11, 1e7]}))
    assert far == near(near_by + (1e7 - 10) * (further - near_by))


def test_both_bases_give_one_model(data):
    terms = "rcs(x, [-1, 0, 0.5, 1])", "ns(x, knots=[0, 0.5], lower_bound=-1, upper_bound=1)"
    fits = [glmfit.logit(f"y ~ {term} + z", data) for term in terms]
    for table in ("odds_ratios", "marginal_effects", "anova"):
        first, second = (getattr(fit, table)().to_frame().p_value.tolist() for fit in fits)
        assert first == near(second, 1e-5)
    assert cell(glmfit.lr_test(glmfit.logit("y ~ x + z", data), fits[0]), "df") == 2


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("rcs(x, 2)", "from 3 to"),
        ("rcs(x, 3.5)", "from 3 to"),
        ("rcs(x, [0, 1, 1])", "all different"),
        ("rcs(x, [0, 1, np.nan])", "finite"),
        ("rcs(w, 3)", "too few"),
        ("ns(x)", "df="),
        ("ns(x, df=2.5)", "whole"),
        ("ns(x, df=3, knots=[0])", "only one"),
        ("ns(x, knots=[9])", "between"),
        ("ns(x, df=2, lower_bound=8, upper_bound=9)", "no value"),
        ("ns(1.0 * (x > 2), df=3)", "every knot"),
    ],
)
def test_bad_splines_are_refused(data, term, words):
    with pytest.raises(glmfit.FormulaError, match=words):
        glmfit.logit(f"y ~ {term}", data)
