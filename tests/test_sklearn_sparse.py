import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import glmfit
from glmfit.sklearn import GLMClassifier, GLMRegressor
from tests.benchmarks.sparse import text
from tests.support import near

NUMBERS = ["x", "z", "u"]


@pytest.fixture
def matrix(data):
    """Thin columns, beside a timestamp that fills every row."""
    thin = sparse.random_array((len(data), 24), density=0.3, rng=0).toarray()
    return sparse.csr_array(np.c_[thin[:, :5], 1.7e9 + 100 * data.x, thin[:, 5:], data.z.clip(lower=0.5) - 0.5])


@pytest.mark.parametrize(
    "penalty", [{}, {"alpha": 0.01}, {"alpha": 0.01, "l1_ratio": 0}, {"alpha": None, "l1_ratio": 0.5}]
)
@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        (GLMClassifier(), "y"),
        (GLMClassifier(class_weight="balanced"), "g"),
        (GLMRegressor(), "size"),
        (GLMRegressor(family="poisson"), "count"),
        (GLMRegressor(family="gamma", link="log"), "size"),
    ],
)
def test_sparse_equals_dense(data, matrix, model, outcome, penalty):
    model = clone(model).set_params(**penalty, options={"folds": 3} if penalty.get("alpha", 0) is None else None)
    got, want = (clone(model).fit(x, data[outcome], data.w - 1) for x in (matrix, matrix.toarray()))
    assert got.coef_ == pytest.approx(want.coef_, abs=1e-5)
    assert ((got.coef_ == 0) == (want.coef_ == 0)).all()
    method = "predict_proba" if isinstance(model, GLMClassifier) else "predict"
    expected = want.result_.predict(pd.DataFrame(matrix.toarray()).add_prefix("x")).to_numpy()
    for fitted, x in ((got, matrix), (got, matrix.toarray()), (want, matrix)):
        found = getattr(fitted, method)(x)
        assert (found[:, 1] if outcome == "y" else found) == near(expected, 1e-5)


def wide_indices(x):
    x = x.copy()
    x.indices, x.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    return x


def in_halves(x):
    """Each entry twice, which SciPy takes to be summed."""
    return sparse.csr_array((x.data.repeat(2) / 2, x.indices.repeat(2), 2 * x.indptr), shape=x.shape)


@pytest.mark.parametrize(
    "convert",
    [
        *(getattr(sparse, f"{form}_{kind}") for form in ("csr", "csc", "coo", "lil") for kind in ("array", "matrix")),
        *(lambda x, kind=kind: x.astype(kind) for kind in (np.float32, np.int8)),
        wide_indices,
        in_halves,
    ],
)
def test_every_format(data, convert):
    counts = np.random.default_rng(0).poisson(0.2, (len(data), 30)).astype(float)
    x, model = convert(sparse.csr_array(counts)), GLMClassifier(alpha=0.02, l1_ratio=0.5)
    before = pickle.dumps(x.data)
    assert clone(model).fit(x, data.y).predict_proba(x) == near(model.fit(counts, data.y).predict_proba(counts), 1e-5)
    assert pickle.dumps(x.data) == before


@pytest.mark.parametrize("options", [{}, {"vcov": "HC3"}, {"firth": True}, {"cluster": np.arange(300) % 30}])
def test_the_result_has_its_tables_and_is_saved(data, matrix, options, tmp_path):
    x, frame = matrix.tocsc(), pd.DataFrame(matrix.toarray()).add_prefix("x")
    got = pickle.loads(pickle.dumps(GLMClassifier(options=options).fit(x, data.y))).result_
    want = glmfit.logit("y ~ .", frame.assign(y=data.y), **options)
    assert got.bse.to_dict() == near(want.bse.to_dict())
    for table in (lambda fit: fit.odds_ratios("x3"), lambda fit: fit.marginal_effects("x3")):
        assert table(got).to_frame().estimate.tolist() == near(table(want).to_frame().estimate.tolist())
    got.save(tmp_path / "model.json")
    assert glmfit.load(tmp_path / "model.json").predict(frame).tolist() == near(want.predict().tolist())


def test_a_penalised_result_keeps_its_own_copy(data, matrix, tmp_path):
    x, frame = matrix.tocsc(), pd.DataFrame(matrix.toarray()).add_prefix("x")
    got = GLMClassifier(alpha=0.03, options={"unpenalised": ["x2"]}).fit(x, data.y).result_
    x.data[:] = 0
    want = glmfit.elastic_net("y ~ .", frame.assign(y=data.y), alpha=0.03, unpenalised="x2")
    assert str(got) == str(want)
    assert got.predict().tolist() == near(want.predict().tolist())
    got.save(tmp_path / "model.json")
    assert glmfit.load(tmp_path / "model.json").selected == want.selected


@pytest.mark.parametrize("outcome", ["y", "g"])
@pytest.mark.parametrize("firth", ["auto", False])
def test_separated_sparse_columns(data, outcome, firth):
    x = np.c_[data.x.clip(lower=0.5) - 0.5, (data[outcome] == data[outcome].max()) & (data.index < 30)]
    model = GLMClassifier(options={"firth": firth})
    with pytest.warns(glmfit.SeparationWarning, match="x1.*pass alpha="):
        got, want = (clone(model).fit(rows, data[outcome]).predict_proba(rows) for rows in (sparse.csr_array(x), x))
    assert got == near(want)


def test_one_hot_columns_give_the_fit_of_the_factors(data):
    pipeline = make_pipeline(OneHotEncoder(drop="first"), GLMClassifier()).fit(data[["g", "h"]], data.y)
    assert pipeline.predict_proba(data[["g", "h"]])[:, 1] == near(glmfit.logit("y ~ g + h", data).predict().to_numpy())


@pytest.mark.parametrize("vectorizer", [TfidfVectorizer(), HashingVectorizer(n_features=2**18)])
def test_text_in_three_classes(vectorizer):
    texts, labels = ["red wine list", "dry red wine", "fast car", "old red car", "green tea", "tea list"], [*"wwcctt"]
    pipeline = make_pipeline(vectorizer, GLMClassifier(alpha=0.01, l1_ratio=0)).fit(texts, labels)
    assert pipeline.predict(["some wine", "a car", "more tea"]).tolist() == [*"wct"]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_text_meets_the_optimality_conditions(classes, l1_ratio):
    (x, y), alpha = text(600, 3000, 20, classes), 3e-4
    model = GLMClassifier(alpha=alpha, l1_ratio=l1_ratio, standardise=False).fit(x, y)
    residuals, b = (np.eye(classes)[y] - model.predict_proba(x))[:, -len(model.coef_) :], model.coef_
    score, bound = (x.T @ residuals).T / len(y) - alpha * (1 - l1_ratio) * b, alpha * l1_ratio
    assert np.abs(residuals.mean(axis=0)).max() < 1e-7
    assert np.where(b == 0, np.abs(score) - bound, np.abs(score - bound * np.sign(b))).max() < 1e-7
    assert np.count_nonzero(b) > 100


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_memory_is_a_small_multiple_of_the_values(l1_ratio, monkeypatch):
    x, y = text(8000, 10_000, 70)
    model = GLMClassifier(alpha=0.01, l1_ratio=l1_ratio)
    tracemalloc.start()
    found = model.fit(x, y).predict_proba(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * (x.data.nbytes + x.indices.nbytes)
    assert model.result_.predict().to_numpy() == near(found[:, 1], 1e-10)
    monkeypatch.setenv("GLMFIT_THREADS", "3")
    assert (model.fit(x, y).predict_proba(x) == found).all()


def test_columns_too_correlated_for_conjugate_gradients():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(60, 60)))[0]
    x = (rng.normal(size=(600, 60)) * np.geomspace(1, 1e-4, 60)) @ rotation * (rng.random((600, 1)) < 0.4)
    y = rng.normal(size=600)
    got = GLMRegressor(alpha=1e-9, l1_ratio=0, standardise=False).fit(sparse.csr_array(x), y)
    centred = x - x.mean(axis=0)
    want = np.linalg.solve(centred.T @ centred / 600 + 1e-9 / y.std() * np.eye(60), centred.T @ y / 600)
    assert got.coef_ == pytest.approx(want, abs=1e-6 * np.abs(want).max())


def test_a_ridge_on_digits_is_scikit_learn_s():
    x, y = (part[:300] for part in load_digits(return_X_y=True))
    x = x[:, x.std(axis=0) > 0]
    # scikit-learn 1.10 replaces C with alpha, which is 1 / C.
    penalty = {"alpha": 1} if "alpha" in LogisticRegression().get_params() else {"C": 1}
    want = LogisticRegression(solver="newton-cg", tol=1e-12, **penalty).fit(x, y)
    got = GLMClassifier(alpha=1 / 300, l1_ratio=0, standardise=False).fit(x, y)
    assert got.coef_ == pytest.approx(want.coef_, abs=1e-5)


@pytest.mark.parametrize("weights", [None, "u"])
@pytest.mark.parametrize("outcome", ["y", "g"])
def test_class_weights(data, outcome, weights):
    x, y, given = data[NUMBERS], data[outcome], data.u ** bool(weights)
    first, totals = y.min(), given.groupby(y, observed=True).transform("sum")
    for class_weight, factors in (
        ({first: 3}, np.where(y == first, 3, 1)),
        ("balanced", given.sum() / y.nunique() / totals),
    ):
        got = GLMClassifier(class_weight=class_weight).fit(x, y, weights and given).result_
        want = GLMClassifier().fit(x, y, given * factors).result_
        assert [*got.params, *got.bse] == near([*want.params, *want.bse])


@pytest.mark.parametrize(
    ("class_weight", "message"), [("even", "must be 'balanced'"), ({"1": 2}, "names '1'"), ({1: -1}, "0 or more")]
)
def test_bad_class_weights(data, class_weight, message):
    with pytest.raises(ValueError, match=message):
        GLMClassifier(class_weight=class_weight).fit(data[NUMBERS], data.y)


def test_wide_data_without_a_penalty_suggest_one(data):
    with pytest.raises(glmfit.DataError, match=r"6,000 columns.*pass alpha="):
        GLMClassifier().fit(sparse.eye_array(300, 6000), data.y)
    with pytest.raises(glmfit.DataError, match=r"3 classes.*pass alpha="):
        GLMClassifier().fit(sparse.eye_array(300, 3000), data.g)
    with pytest.raises(glmfit.DataError, match="pass alpha="):
        GLMRegressor().fit(np.eye(3, 5001), [1, 2, 4])
    with pytest.warns() as caught:
        GLMRegressor().fit(np.random.default_rng(0).normal(size=(5, 8)), data.x[:5])
    assert "pass alpha=" in str(caught[0].message)
    assert caught[0].filename == __file__


def test_bad_sparse_input(data, matrix):
    with pytest.raises(TypeError, match="Leave out formula="):
        GLMClassifier("x0").fit(matrix, data.y)
    with pytest.raises(ValueError, match="'cluster' takes each row's value"):
        GLMClassifier(options={"cluster": "x1"}).fit(matrix, data.y)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        GLMClassifier().fit(matrix, data.y[1:])
    for value, message in ((np.nan, "NaN"), (1e200, "x5 holds 1e.200")):
        matrix[7, 5] = value
        with pytest.raises(ValueError, match=message):
            GLMClassifier(alpha=0.1).fit(matrix, data.y)
