"""The score test of proportional odds: does each predictor have the same coefficient at every cut?"""

from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import TINY, Array, weighted
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.threads import numerical
from glmfit.hypotheses.distributions import Test, test_frame
from glmfit.hypotheses.restricted import require_likelihood
from glmfit.inference.model import Model
from glmfit.models.ordinal.likelihood import OrdinalLikelihood


@numerical
def proportional_odds_test(model: Model) -> pd.DataFrame:
    """For all terms together, then for each term with the others kept proportional."""
    task = "The test of proportional odds"
    maximum = model.maximum_for(task)
    likelihood, basis = maximum.likelihood, maximum.basis
    if not isinstance(likelihood, OrdinalLikelihood) or likelihood.cuts < 2 or basis.rank < 2:
        raise ValueError(f"{task} needs a fit from glmfit.ordinal with three or more classes and a predictor.")
    require_likelihood(model, task, "separate logits at each cut, with the same options")
    model.require_finite(task)
    score, information = _freed(model, likelihood, maximum.solution.coef)
    cuts, unit = likelihood.cuts, np.eye(basis.rank)
    fitted = np.vstack([np.kron(np.eye(cuts), unit[:1]), np.kron(np.ones(cuts), unit[1:])])
    # Row j: the design's own column, in the working columns.
    own = np.linalg.inv(basis.expand(unit)[:, basis.kept])
    tested = {"All terms": basis.kept > 0} | {t.name: np.isin(basis.kept, t.columns) for t in model.spec.terms[1:]}
    chi2, df = [], []
    for chosen in tested.values():
        freed = np.kron(np.eye(cuts)[1:], unit[1:] if chosen[1:].all() else own[chosen])
        directions = np.vstack([fitted, freed])
        white = Cholesky(directions @ information @ directions.T).whiten(directions @ score)
        chi2.append(float(white @ white))
        df.append(len(freed))
    return test_frame({"term": list(tested)}, list(map(Test, chi2, df)))


def _freed(model: Model, likelihood: OrdinalLikelihood, coef: Array) -> tuple[Array, Array]:
    """The score and the expected information of the model in which each cut has its own coefficients."""
    cuts, predictor = likelihood.cuts, model.predictor

    def part(block: Block) -> tuple[Array, tuple[Any, ...], tuple[Any, ...]]:
        eta = predictor.eta(coef, block.design, block.offset)
        density, chances = likelihood.link.slope(eta), np.maximum(predictor.mean(eta), TINY)
        below, above = (weighted(density / p, block.weights) for p in (chances[:-1], chances[1:]))
        rows = likelihood.rows(coef, block, False)
        score = block.design.tdot(likelihood.by_cut(block, rows.u, rows.l))
        gram = block.design.gram
        return score, tuple(map(gram, density * (below + above))), tuple(map(gram, above[:-1] * density[1:]))

    # Only neighbouring cuts share a class, so the information is block-tridiagonal.
    score, diagonal, off_diagonal = likelihood.blocks.sum(part)
    width = score.shape[1]
    information = np.zeros((cuts, width, cuts, width))
    for k in range(cuts):
        information[k, :, k] = diagonal[k]
        if k:
            information[k, :, k - 1] = information[k - 1, :, k] = -off_diagonal[k - 1]
    return score.ravel(), information.reshape(score.size, score.size)
