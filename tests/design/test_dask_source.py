"""A Dask DataFrame gives what the same rows give in memory."""

import os
import pickle

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest

import glmfit
from glmfit import progress
from glmfit.design.dask_source import Job, Partitions
from tests.support import near, simulated


def partitioned(*parts):
    return dd.from_map(lambda part: part, parts, meta=parts[0].iloc[:0], enforce_metadata=False)


def assert_same_table(got, want, rel=1e-6):
    pd.testing.assert_frame_equal(got.to_frame(), want.to_frame(), rtol=rel, atol=1e-12)


def assert_same_fit(got, want):
    assert got.params.to_dict() == near(want.params.to_dict(), 1e-7)
    assert got.bse.to_dict() == near(want.bse.to_dict(), 1e-7)
    assert (got.nobs, got.n_dropped, got.method) == (want.nobs, want.n_dropped, want.method)


@pytest.fixture
def rows():
    """Sorted, so that partitions lack levels, with missing values."""
    frame = simulated(400).sort_values("g", ignore_index=True)
    frame.loc[::37, "x"] = np.nan
    return frame.assign(grade=np.digitize(frame["size"], [0.7, 1.2]), pair=np.arange(400) % 13)


@pytest.fixture
def lazy(rows):
    blank = rows.iloc[:3].assign(g=pd.Series([None] * 3, dtype=object))
    with dask.config.set({"dataframe.convert-string": False}):
        yield partitioned(rows.iloc[:0], rows.iloc[:100], rows.iloc[100:101], blank.iloc[:0], rows.iloc[101:])


@pytest.mark.parametrize(
    ("model", "formula", "options"),
    [
        ("logit", "y ~ x * g + h + C(w)", {}),
        ("logit", "y ~ center(x) + poly(z, 2) + bs(u, df=5)", {"freq_weights": "w"}),
        ("logit", "y ~ cr(x, df=3, constraints='center') + standardize(log(u))", {"vcov": "HC3"}),
        ("logit", "y ~ x + g.str.upper() + I((flag & (w > 1)) * 1) + pd.cut(u, [0, 2, 5])", {"cluster": "site"}),
        ("logit", "y ~ x", {"cluster": ["site", "pair"]}),
        ("logit", "y ~ x + g", {"firth": True, "prob_weights": "u"}),
        ("logit", "y ~ x + g", {"solver": "lbfgs"}),
        ("glm", "count ~ x + g", {"family": "poisson", "exposure": "u"}),
        ("glm", "I(count * w) ~ x + g", {"family": "negative_binomial"}),
        ("glm", "size ~ x + g", {"family": "gamma", "link": "log", "var_weights": "w"}),
        ("multinomial", "g ~ x + h", {"cluster": "site"}),
        ("one_vs_rest", "g ~ x + h", {}),
        ("ordinal", "grade ~ x + g", {"vcov": "HC1"}),
    ],
)
def test_fit_equals_that_in_memory(rows, lazy, model, formula, options):
    got, want = (getattr(glmfit, model)(formula, data, **options) for data in (lazy, rows))
    assert_same_fit(got, want)
    assert got.llf == near(want.llf, 1e-10)
    assert got.null_deviance == near(want.null_deviance, 1e-10)


@pytest.mark.parametrize("megabytes", ["0", "400"])
def test_effects_tests_and_summary(rows, lazy, monkeypatch, megabytes):
    monkeypatch.setenv("GLMFIT_CACHE_MB", megabytes)
    got, want = (glmfit.logit("y ~ x * h + log(u) + g + flag", data) for data in (lazy, rows))
    assert str(got) == str(want)
    assert_same_table(got.marginal_effects(), want.marginal_effects())
    assert_same_table(got.marginal_effects("x", at="mean", by="g"), want.marginal_effects("x", at="mean", by="g"))
    assert_same_table(want.predictions(lazy, at={"x": [0, 1]}), want.predictions(at={"x": [0, 1]}))
    assert_same_table(got.anova(), want.anova())


@pytest.mark.parametrize("firth", ["auto", False])
def test_separation(rows, firth):
    rows.loc[rows.g == "c", "y"] = 1
    with pytest.warns(glmfit.SeparationWarning, match="rows with g = c have y = 1"):
        got, want = (glmfit.logit("y ~ z + g", data, firth=firth) for data in (dd.from_pandas(rows, 3), rows))
    assert_same_fit(got, want)
    assert str(got.separation) == str(want.separation)
    assert got.separation.rows.equals(want.separation.rows)
    assert_same_table(got.odds_ratios("g"), want.odds_ratios("g"))


def test_a_partition_whose_labels_are_all_missing(rows):
    blank = rows.iloc[:3].assign(g=pd.Series([None] * 3, dtype=object))
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = partitioned(blank, rows)
    got, want = (glmfit.logit("y ~ x + g.str.upper()", data) for data in (lazy, pd.concat([blank, rows])))
    assert_same_fit(got, want)
    assert got.predict(lazy).compute().tolist() == near([np.nan] * 3 + want.predict(rows).tolist())


def test_unknown_categories(rows):
    lazy = dd.from_pandas(rows, 4).astype({"g": "category"})
    assert not lazy.g.cat.known
    assert_same_fit(glmfit.logit("y ~ x + g", lazy), glmfit.logit("y ~ x + g", rows))


def demeaned(values):
    return values - values.mean()


@pytest.mark.parametrize("term", ["I(z - z.mean())", "z.rank()", "I(year - year.min())", "demeaned(year)"])
def test_a_summary_of_the_batch_is_refused(rows, term):
    lazy = partitioned(*(rows.iloc[i::3].assign(year=2000 + i) for i in range(3)))
    with pytest.raises(glmfit.FormulaError, match="depends on the other rows"):
        glmfit.logit(f"y ~ {term}", lazy)


def test_what_needs_all_the_rows_says_so(lazy):
    fit = glmfit.logit("y ~ x", lazy)
    for call in (fit.design_matrix, fit.predict, fit.predictions, lambda: glmfit.conditional_logit("y ~ x", lazy, "g")):
        with pytest.raises(NotImplementedError, match="never collects"):
            call()


def test_errors_and_warnings_come_back_from_tasks(rows):
    lazy = dd.from_pandas(rows, 4)
    with pytest.raises(glmfit.DataError, match=r"log\(z\) is infinite or undefined"):
        glmfit.logit("y ~ log(z)", lazy)
    with pytest.warns(glmfit.DataWarning, match="extrapolated") as caught:
        glmfit.logit("y ~ bs(u, df=3, upper_bound=3)", lazy)
    assert [warning.filename for warning in caught] == [__file__]


def test_predict_is_lazy_and_lines_up_with_the_frame(rows):
    fit, lazy = glmfit.logit("y ~ x + g", rows), dd.from_pandas(rows.set_axis(rows.index * 2), 3)
    predicted = fit.predict(lazy)
    assert isinstance(predicted, dd.Series)
    pd.testing.assert_series_equal(predicted.compute(), fit.predict(lazy.compute()), check_exact=False, rtol=1e-12)
    assert lazy.assign(p=predicted).p.compute().tolist() == near(fit.predict(rows).tolist(), 1e-12)
    unseen = fit.predict(lazy.assign(g="new"))
    with pytest.raises(glmfit.DataError, match="has not seen"):
        unseen.compute()
    classes = glmfit.multinomial("g ~ x", rows)
    assert classes.predict(lazy)["b"].compute().tolist() == near(classes.predict(rows)["b"].tolist(), 1e-12)
    assert glmfit.logit("y ~ 1", lazy).predict(lazy).compute().tolist() == near([rows.y.mean()] * len(rows))


def test_per_row_options_as_values(rows):
    lazy = dd.from_pandas(rows, 3)
    want = glmfit.logit("y ~ x", rows, freq_weights="w", cluster="g")
    for w, g in ((lazy.w, lazy.g), (rows.w.to_numpy(), rows.g.tolist()), (rows.w[::-1], rows.g[::-1])):
        assert_same_fit(glmfit.logit("y ~ x", lazy, freq_weights=w, cluster=g), want)
    for data, values, message in (
        (lazy, np.ones(3), "3 values for 400 rows"),
        (lazy, rows.w[5:], "no value for the rows labelled"),
        (lazy.clear_divisions(), rows.w, "known divisions"),
        (lazy, lazy.w.repartition(npartitions=2), "same partitions"),
        (rows, lazy.w, "data are in memory"),
    ):
        with pytest.raises(glmfit.DataError, match=message):
            glmfit.logit("y ~ x", data, freq_weights=values)


def test_parquet_whose_partitions_dask_merges(rows, tmp_path):
    dd.from_pandas(rows.assign(**{f"spare{i}": rows.z + i for i in range(30)}), 8).to_parquet(
        tmp_path, write_index=False
    )
    lazy, want = dd.read_parquet(tmp_path), glmfit.logit("y ~ x", rows, freq_weights="w", offset="z")
    for weights in ("w", lazy.w * 1, rows.w.to_numpy()):
        assert_same_fit(glmfit.logit("y ~ x", lazy, freq_weights=weights, offset="z"), want)
    expected = near(want.predict(rows).tolist(), 1e-12)
    assert lazy.assign(p=want.predict(lazy)).compute().p.tolist() == expected
    for offset in (lazy.z, rows.z.to_numpy()):
        assert want.predict(lazy, offset=offset).compute().tolist() == expected


def test_files_that_change_are_noticed(rows, tmp_path, monkeypatch):
    monkeypatch.setenv("GLMFIT_CACHE_MB", "0")
    rows.to_csv(tmp_path / "rows.csv")
    fit = glmfit.logit("y ~ x", dd.read_csv(tmp_path / "rows.csv", blocksize=None))
    rows.assign(y=1 - rows.y).to_csv(tmp_path / "rows.csv")
    with pytest.raises(glmfit.DataError, match="no longer holds"):
        fit.marginal_effects()


@pytest.mark.parametrize(("megabytes", "most"), [("0", 8), ("400", 1)])
def test_large_data_are_read_few_times_and_only_the_used_columns(monkeypatch, megabytes, most):
    monkeypatch.setenv("GLMFIT_CACHE_MB", megabytes)
    rows, reads = simulated(100_000).sort_values("y"), []

    def read(start, columns=None):
        reads.append((start, tuple(columns)))
        return rows.iloc[start : start + 25_000][columns]

    formula = "y ~ x + z + g + h + C(w)"
    fit = glmfit.logit(formula, dd.from_map(read, range(0, len(rows), 25_000), meta=rows.iloc[:0]))
    assert_same_fit(fit, glmfit.logit(formula, rows))
    assert len(reads) <= 4 * most
    assert {name for _, columns in reads for name in columns} == {"y", "x", "z", "g", "h", "w"}


def test_large_partitions_beside_small_ones():
    rows = simulated(100_000)
    want = glmfit.logit("y ~ x + g", rows, cluster="site")
    assert_same_fit(glmfit.logit("y ~ x + g", partitioned(rows[:10], rows[10:900], rows[900:]), cluster="site"), want)
    assert_same_fit(glmfit.logit("y ~ x + g", dd.from_pandas(rows, 5).shuffle("site"), cluster="site"), want)


def test_the_partition_cache_keeps_to_its_budget(monkeypatch):
    monkeypatch.setenv("GLMFIT_CACHE_MB", "1")
    fit = glmfit.logit("y ~ x + z + u", dd.from_pandas(simulated(35_000), 10))
    entries = fit._model.rows.partitions.cache.entries.values()
    held = sum(block.design.panel.nbytes + block.y.nbytes for entry in entries for block in entry.chunks)
    assert 0.5e6 < held <= 1e6


def test_a_task_carries_no_rows(monkeypatch):
    sizes, call = [], Job.__call__
    monkeypatch.setattr(Job, "__call__", lambda job, *args: sizes.append(len(pickle.dumps(job))) or call(job, *args))
    glmfit.logit("y ~ x + center(z) + g", dd.from_pandas(simulated(90_000), 2), vcov="HC1").marginal_effects()
    assert 0 < max(sizes) < 30_000


def test_a_fit_pickles(rows):
    fit = glmfit.logit("y ~ x + g", dd.from_pandas(rows, 3))
    assert_same_table(pickle.loads(pickle.dumps(fit)).marginal_effects(), fit.marginal_effects(), 0)


def test_progress_shows_in_a_terminal(lazy, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "_REDRAW_AFTER", 0)
    monkeypatch.setattr(progress, "_watched", lambda: True)
    glmfit.logit("y ~ x", lazy)
    shown = capsys.readouterr().err
    assert "Reading partitions: [" in shown
    assert "Fitting: step" in shown


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    # Even without a dashboard the scheduler opens a port for HTTP, so it is given a free one on loopback.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": scheduler}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_workers_in_other_processes(rows, client, monkeypatch):
    # Firth's further starts take hundreds of passes, all alike.
    monkeypatch.setattr("glmfit.fitting.firth._SEARCH_EFFORT", 0)
    formula = "y ~ center(x) + bs(u, df=4) + g"
    rows.loc[rows.g == "c", "y"] = 1
    with pytest.warns(glmfit.SeparationWarning):
        want = glmfit.logit(formula, rows, cluster="site")
    with dask.config.set(scheduler=client):
        lazy = dd.from_pandas(rows, 4).persist()
        with pytest.warns(glmfit.SeparationWarning):
            got = glmfit.logit(formula, lazy, cluster="site")
        assert_same_fit(got, want)
        assert_same_table(got.marginal_effects("x"), want.marginal_effects("x"))
        assert got.predict(lazy).compute().tolist() == near(want.predict(rows).tolist())
        with pytest.raises(glmfit.DataError, match="infinite or undefined"):
            glmfit.logit("y ~ log(z)", lazy)
    assert not got._model.rows.partitions.cache.entries


def test_a_worker_lost_in_mid_fit(rows, client, tmp_path):
    log, parent = tmp_path / "reads", os.getpid()

    def read(start):
        with log.open("a") as file:
            print(start, os.getpid(), file=file)
        # By its sixth read, a partition is in Newton's iterations.
        if start == 200 and log.read_text().split()[::2].count("200") == 6 and os.getpid() != parent:
            os._exit(1)
        return rows.iloc[start : start + 100]

    with dask.config.set(scheduler=client):
        got = glmfit.logit("y ~ x + g", dd.from_map(read, range(0, 400, 100), meta=rows.iloc[:0]))
    assert_same_fit(got, glmfit.logit("y ~ x + g", rows))
    readers = [line.split()[1] for line in log.read_text().splitlines() if line.startswith("200 ")]
    assert readers[5] not in readers[6:]
    assert len(readers) > 7


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ C(g, Treatment('b')) + C(w, Sum()) + C(grade, Poly())",
        "C(y, Treatment(1)) ~ C(g, Helmert()) + C(grade, Diff())",
        "y ~ C(g, ContrastMatrix([[0], [1], [3]], ['trend']))",
        "y ~ C(g, coding)",
    ],
)
def test_contrast_objects_are_copied_and_pickled(rows, lazy, formula):
    coding = patsy.Treatment("c")  # noqa: F841
    want = glmfit.logit(formula, rows)
    assert_same_fit(glmfit.logit(formula, lazy), want)
    with dask.config.set(scheduler=pickling_scheduler):
        assert_same_fit(glmfit.logit(formula, lazy), want)
    assert list(pickle.loads(pickle.dumps(want)).predict(rows).dropna()) == near(list(want.predict()))


def pickling_scheduler(graph, keys, **options):
    """Tasks and results are pickled, as between processes."""
    results = dask.get(cloudpickle.loads(cloudpickle.dumps(graph)), keys)
    return cloudpickle.loads(cloudpickle.dumps(results))


@pytest.mark.parametrize(
    ("model", "formula", "options", "passes"),
    [
        ("logit", "y ~ x * g + I(z + 1e6)", {"freq_weights": "w"}, 1),
        ("logit", "y ~ x + g", {"firth": True}, 1),
        ("glm", "count ~ x + g", {"family": "poisson", "exposure": "u"}, 1),
        ("multinomial", "grade ~ x", {}, 1),
        ("ordinal", "grade ~ x", {}, 1),
        # The log-likelihood needs the dispersion from the first pass.
        ("glm", "size ~ x + g", {"family": "gamma"}, 2),
    ],
)
def test_a_summary_shares_its_passes(rows, lazy, monkeypatch, model, formula, options, passes):
    got, want = (getattr(glmfit, model)(formula, data, **options) for data in (lazy, rows))
    made, real = [], Partitions.sum
    monkeypatch.setattr(Partitions, "sum", lambda *args: made.append(args) or real(*args))
    assert str(got.summary(ci="wald")) == str(want.summary(ci="wald"))
    assert len(made) == passes
