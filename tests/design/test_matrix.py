"""Each operation on a design with coded columns, against the same on the dense matrix."""

import numpy as np
import pytest

from glmfit.design.gram import QuadraticForm
from glmfit.design.layout import dense
from glmfit.design.matrix import Design
from glmfit.formula import builder
from glmfit.formula.model_frame import build_model_frame
from glmfit.formula.outcome import ResponseType
from tests.support import simulated

FORMULAS = ["x + g", "0 + g:x + h", "g * h * x + C(site)", "C(many) * x + C(g, Sum):bs(z, df=3) + h", "x + z"]


@pytest.fixture(params=FORMULAS)
def design(request, monkeypatch):
    monkeypatch.setattr(builder, "_DENSE_VALUES", 0)
    frame = simulated(900).assign(many=np.arange(900) % 170)
    (block,) = build_model_frame(f"y ~ {request.param}", frame, ResponseType("event"), {}, {}).chunks.chunks
    return block.design


def test_products(design):
    rng, x = np.random.default_rng(0), design.toarray()
    b, r = rng.normal(size=(3, design.width)), rng.normal(size=(3, len(design)))
    np.testing.assert_allclose(design.dot(b), b @ x.T, atol=1e-11)
    np.testing.assert_allclose(design.dot(b[0]), x @ b[0], atol=1e-11)
    np.testing.assert_allclose(design.tdot(r), r @ x, atol=1e-10)
    np.testing.assert_allclose(abs(design).dot(abs(b[0])), abs(x) @ abs(b[0]), atol=1e-11)


@pytest.mark.parametrize("lowest", [0, -1])
def test_tallies_add_up_to_the_gram_matrix(design, lowest):
    w, x = np.random.default_rng(0).uniform(lowest, 1, len(design)), design.toarray()
    gram = design.take(slice(0, 400)).gram(w[:400]) + design.take(np.arange(400, 900)).gram(w[400:])
    np.testing.assert_allclose(gram.matrix(), x.T * w @ x, atol=1e-10)


def test_quadratic_form(design):
    half, x = np.random.default_rng(0).normal(size=(design.width, design.width)), design.toarray()
    np.testing.assert_allclose(
        design.quadratic(QuadraticForm(half @ half.T)), ((x @ half) ** 2).sum(axis=1), rtol=1e-10
    )


def test_group_sums(design):
    groups, r = np.arange(len(design)) % 7, np.random.default_rng(0).normal(size=len(design))
    want = (groups == np.arange(7)[:, None]) * r @ design.toarray()
    np.testing.assert_allclose(dense(design.group_sums(r, groups, 7)), want, atol=1e-10)


def test_side_by_side(design):
    r, x = np.random.default_rng(0).normal(size=len(design)), design.toarray()
    joined, want = Design.side_by_side([design, design.scaled(r)]), np.hstack([x, r[:, None] * x])
    np.testing.assert_allclose(joined.gram(None).matrix(), want.T @ want, atol=1e-9)
