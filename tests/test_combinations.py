"""Each model, with each option and each call, works and keeps its invariances, or is refused."""

import numpy as np
import pandas as pd
import pytest

from tests.combinations import CALLS, MODELS, OPTIONS, PAGE, answers, new_rows, page, results, sample

# These are by row of the fit, random, or in words.
INCOMPARABLE = ("residuals", "influence", "validate", "equation", "check")
COMPARED = [name for name in CALLS if name not in INCOMPARABLE]
UNIT = 1e4
# Iterations stop near 1e-5 of a standard error, and a profile's limit is found about as closely.
CLOSE = {"rtol": 1e-3, "atol": 2e-5}

# One worker keeps the answers for the page.
pytestmark = pytest.mark.xdist_group("combinations")


def numbers(result, unit=1):
    """A result's numbers, without those that depend on z's unit if that differs."""
    frame = result.to_frame() if hasattr(result, "to_frame") else result
    values = frame.select_dtypes("number").astype(float)
    if "term" in frame and unit != 1:
        scaled = values.columns.intersection(["estimate", "std_error", "conf_low", "conf_high"])
        values.loc[frame["term"] == "z", scaled] = np.nan
    return values


def assert_alike(ours, theirs, unit=1):
    for name in COMPARED:
        if isinstance(ours[name], Exception) or isinstance(theirs[name], Exception):
            assert type(ours[name]) is type(theirs[name]), name
        else:
            pd.testing.assert_frame_equal(numbers(ours[name], unit), numbers(theirs[name], unit), obj=name, **CLOSE)


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("model", MODELS)
def test_it_works_in_any_order_and_units_or_is_refused(model, option):
    found, rows = answers(model, option), sample()
    if isinstance(found, Exception):
        assert option != "No option" and len(str(found)) > 40
        return
    assert not isinstance(found["summary"], Exception) and not isinstance(found["save"], Exception)
    assert all(len(str(result)) > 40 for result in found.values())
    rescaled = rows.assign(z=rows.z * UNIT)
    assert_alike(
        found, results(model, option, rescaled.sample(frac=1, random_state=0), new_rows(rescaled), COMPARED), UNIT
    )


@pytest.mark.parametrize("model", MODELS)
def test_frequencies_are_repeated_rows(model):
    rows = sample()
    repeated = rows.loc[rows.index.repeat(rows.w)].reset_index(drop=True)
    assert_alike(answers(model, "`freq_weights=`"), results(model, "No option", repeated, new_rows(rows), COMPARED))


@pytest.mark.parametrize("model", MODELS)
def test_a_subset_is_its_rows(model):
    rows = sample()
    assert_alike(answers(model, "`subset=`"), results(model, "No option", rows[rows.inside], new_rows(rows), COMPARED))


def test_the_manual_has_today_s_grid():
    assert PAGE.read_text("utf-8") == page()
