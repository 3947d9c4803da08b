"""On Dask, levels keep their order, values stay with their rows, and every scheduler serves."""

import multiprocessing
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import glmfit
from tests.support import near, simulated

DOSES = ["none", "low", "mid", "high"]


@pytest.fixture
def rows():
    frame = simulated(400)
    return frame.assign(dose=pd.Categorical(np.resize(DOSES, 400), DOSES, ordered=True))


def declaring(rows, *orders, ordered=True):
    """A partition for each order, with only its categories, and the same rows in memory."""
    parts = [rows[rows.dose.isin(order)] for order in orders]
    declared = [
        part.assign(dose=part.dose.cat.set_categories(order, ordered=ordered)) for part, order in zip(parts, orders)
    ]
    meta = dd.utils.clear_known_categories(declared[0].iloc[:0])
    return dd.from_map(lambda part: part, declared, meta=meta, enforce_metadata=False), pd.concat(parts)


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("logit", "y ~ C(dose, Poly)"),
        ("logit", "y ~ I(dose >= 'mid')"),
        ("logit", "y ~ dose.cat.codes"),
        ("logit", "I(dose > 'low') ~ x"),
        ("ordinal", "dose ~ x"),
        ("multinomial", "dose ~ x"),
    ],
)
def test_partitions_that_each_declare_some_categories(rows, model, formula):
    got, want = (getattr(glmfit, model)(formula, data) for data in declaring(rows, DOSES[2:], DOSES[:2], DOSES[1:3]))
    assert list(got.params.index) == list(want.params.index)
    assert got.params.tolist() == near(want.params.tolist())


@pytest.mark.parametrize("ordered", [True, False])
def test_groups_keep_their_order(rows, ordered):
    lazy, _ = declaring(rows, DOSES[2:], DOSES[:3], ordered=ordered)
    assert glmfit.logit("y ~ x * dose", lazy).marginal_effects("x", by="dose").to_frame().dose.tolist() == DOSES


@pytest.mark.parametrize(
    ("orders", "fault"), [((DOSES, DOSES[::-1]), "contradict"), ((DOSES[:2], DOSES[2:]), "do not determine")]
)
def test_ordered_categories_without_one_order(rows, orders, fault):
    lazy, whole = declaring(rows, *orders)
    for model, formula in ((glmfit.logit, "y ~ dose"), (glmfit.ordinal, "dose ~ x")):
        with pytest.raises(glmfit.DataError, match=f"categories of dose {fault}"):
            model(formula, lazy)
    assert glmfit.ordinal("dose ~ x", lazy, order=DOSES).llf == near(glmfit.ordinal("dose ~ x", whole).llf)
    assert glmfit.logit(f"y ~ C(dose, levels={DOSES})", lazy).llf == near(glmfit.logit("y ~ dose", whole).llf)


@pytest.mark.parametrize(
    "shuffle",
    [
        lambda frame: frame.shuffle("site", ignore_index=True),
        lambda frame: frame.set_index("site"),
        lambda frame: frame.merge(frame[["z"]], on="z"),
    ],
)
def test_values_beside_a_shuffled_frame(rows, shuffle):
    plain = dd.from_pandas(rows, 4)
    lazy, want = shuffle(plain), glmfit.glm("count ~ x", rows, "poisson", exposure="u")
    for values in (
        lazy.u.compute().to_numpy(),
        lazy.u.compute(),
        plain.u.clear_divisions(),
        shuffle(plain.assign(u=plain.u * 2)).u,
    ):
        with pytest.raises(glmfit.DataError, match="as a column"):
            glmfit.glm("count ~ x", lazy, "poisson", exposure=values)
        with pytest.raises(glmfit.DataError, match="as a column"):
            want.predict(lazy, exposure=values)
    assert glmfit.glm("count ~ x", lazy, "poisson", exposure=lazy.u * 1).llf == near(want.llf)
    for exposure, renewed in ((lazy.u * 1, "u"), (2.0, 2.0)):
        scored = lazy.assign(mean=want.predict(lazy, exposure=exposure)).compute()
        assert scored["mean"].tolist() == near(want.predict(scored, exposure=renewed).tolist())


def test_a_series_from_another_source_needs_the_same_partitions(rows):
    def cut_at(row):
        return dd.from_map(lambda part: part.reset_index(drop=True), [rows[:row], rows[row:]], meta=rows[:0])

    want = glmfit.logit("y ~ x", rows, freq_weights="w")
    assert glmfit.logit("y ~ x", cut_at(100), freq_weights=cut_at(100).w).llf == near(want.llf)
    with pytest.raises(glmfit.DataError, match="same partitions"):
        glmfit.logit("y ~ x", cut_at(100), freq_weights=cut_at(300).w)


def test_an_array_beside_rows_that_move(rows):
    rng = np.random.default_rng(0)
    lazy = dd.from_map(lambda _: rows.iloc[rng.permutation(len(rows))], [0], meta=rows.iloc[:0])
    with pytest.raises(glmfit.DataError, match="in the same order"):
        glmfit.logit("y ~ x", lazy, freq_weights=rows.w.to_numpy())


def swapped(values):
    """The first value changes places with the first that differs."""
    order, other = np.arange(len(values)), int(np.argmax(values != values.iloc[0]))
    order[[0, other]] = other, 0
    return values.iloc[order].set_axis(values.index)


def fit_and_change(rows, change, monkeypatch):
    monkeypatch.setenv("GLMFIT_CACHE_MB", "0")
    # Dask reuses an earlier frame that was made of equal arguments, so each gets its own.
    held, unique = [rows], uuid.uuid4().hex
    fit = glmfit.logit("y ~ x + z + g", dd.from_map(lambda _: held[0], [unique], meta=rows.iloc[:0]))
    held[0] = change(rows)
    return fit


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(g=rows.g.replace({"a": "b", "b": "a"})),
        lambda rows: rows.assign(g=swapped(rows.g)),
        lambda rows: rows.assign(y=swapped(rows.y)),
        lambda rows: rows.assign(x=swapped(rows.x)),
        lambda rows: rows.assign(x=-rows.x),
        lambda rows: rows.assign(x=-rows.x, z=-rows.z),
        lambda rows: rows.assign(x=rows.z, z=rows.x),
        lambda rows: rows.assign(x=rows.x + 1e-6 * (rows.index == 7)),
    ],
)
def test_any_change_of_a_partition_is_noticed(rows, change, monkeypatch):
    with pytest.raises(glmfit.DataError, match="no longer holds"):
        fit_and_change(rows, change, monkeypatch).marginal_effects()


@pytest.mark.parametrize("change", [lambda rows: rows[::-1], lambda rows: rows[::-1].assign(x=rows.x / 3 * 3)])
def test_another_order_and_rounding_are_no_change(rows, change, monkeypatch):
    got, want = fit_and_change(rows, change, monkeypatch), glmfit.logit("y ~ x + z + g", rows)
    pd.testing.assert_frame_equal(got.marginal_effects().to_frame(), want.marginal_effects().to_frame())


@pytest.mark.parametrize(
    "executor", [ThreadPoolExecutor, lambda count: ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))]
)
def test_an_executor_as_the_scheduler(rows, executor):
    lazy, want = dd.from_pandas(rows, 3), glmfit.logit("y ~ center(x) + g", rows, freq_weights="w")
    earlier = glmfit.logit("y ~ center(x) + g", lazy, freq_weights="w")
    with executor(1) as pool, dask.config.set(scheduler=pool):
        got = glmfit.logit("y ~ center(x) + g", lazy, freq_weights=rows.w.to_numpy())
        assert got.bse.tolist() == near(want.bse.tolist())
        assert got.predict(lazy).compute().tolist() == near(want.predict(rows).tolist())
        pd.testing.assert_frame_equal(earlier.marginal_effects("x").to_frame(), want.marginal_effects("x").to_frame())


def test_a_frame_after_categorize(rows, tmp_path):
    rows.to_csv(tmp_path / "rows.csv", index=False)
    lazy, want = dd.read_csv(tmp_path / "rows.csv").categorize(), glmfit.logit("y ~ x + g", rows, freq_weights="w")
    for frame in (lazy, lazy[lazy.u > 0].assign(spare=1), lazy.categorize(["site"])):
        for weights in ("w", frame.w, rows.w.to_numpy()):
            assert glmfit.logit("y ~ x + g", frame, freq_weights=weights).llf == near(want.llf)
        assert want.predict(frame).compute().tolist() == near(want.predict(rows).tolist())
    assert lazy.assign(risk=want.predict(lazy)).compute().risk.tolist() == near(want.predict(rows).tolist())
