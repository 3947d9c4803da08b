"""The covariance of b, as a root R with covariance R'R. Products with a root lose half as many digits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmfit.arrays import Array
from glmfit.design.block import Block
from glmfit.design.cholesky import Cholesky
from glmfit.design.gram import QuadraticForm
from glmfit.design.layout import dense
from glmfit.design.source import Source
from glmfit.errors import DataError, DataWarning, warn
from glmfit.formula.columns import as_labels
from glmfit.formula.spec import Spec
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.objectives.likelihood import Likelihood

KINDS = ("fisher", "observed", "HC0", "HC1", "HC2", "HC3")


@dataclass(frozen=True)
class Errors:
    """What kind of standard errors a fit has."""

    #: One of KINDS, "sampling" or "cluster".
    kind: str
    description: str
    #: Degrees of freedom for t and F; inf for z and χ².
    df: float = np.inf

    @property
    def is_robust(self) -> bool:
        return self.kind not in ("fisher", "observed")


@dataclass(frozen=True, eq=False)
class Covariance:
    root: Array
    errors: Errors
    #: Rows of b along which the rows' scores cannot vary, so that a sandwich gives them no variance.
    null_space: Array | None = None


def covariance(
    kind: str,
    likelihood: Likelihood,
    chunks: Source[Block],
    coef: Array,
    information: Cholesky,
    spec: Spec,
    nobs: int,
    dispersion: float,
    df: float,
) -> Covariance:
    """`chunks` are the likelihood's rows, in as few blocks as there can be."""
    rank, roles = len(coef), spec.roles
    clusters = [roles[role] for role in ("cluster", "cluster2") if role in roles]
    if clusters:
        meat, groups = _cluster_meat(likelihood, chunks, coef, clusters)
        by = " and ".join(f"{name.rstrip('=')} ({count:,} clusters)" for name, count in zip(clusters, groups))
        errors = Errors("cluster", f"Standard errors clustered by {by}", min(groups) - 1)
        return _sandwich(information, meat * _ratio(nobs - 1, nobs - rank), errors, dispersion)
    if kind == "fisher" and "prob_weights" in roles:
        meat = _row_meat(likelihood, coef, information, 0) * _ratio(nobs, nobs - 1)
        return _sandwich(information, meat, Errors("sampling", "Sandwich errors for sampling weights", df), dispersion)
    if kind.startswith("HC"):
        meat = _row_meat(likelihood, coef, information, {"HC2": 1, "HC3": 2}.get(kind, 0))
        meat = meat * _ratio(nobs, nobs - rank) if kind == "HC1" else meat
        return _sandwich(information, meat, Errors(kind, f"Robust ({kind}) standard errors", df), dispersion)
    if kind == "observed":
        information = Cholesky(likelihood.observed_information(coef))
    name = likelihood.information_name if kind == "fisher" else kind
    errors = Errors(kind, f"Standard errors from the {name} information", df)
    if likelihood.separate_fits > 1:
        meat = _row_meat(likelihood, coef, information, 0)
        return Covariance(_correlated(information, meat, likelihood.separate_fits), errors)
    return Covariance(information.root if dispersion == 1 else information.root * np.sqrt(dispersion), errors)


def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else np.nan


def _sandwich(bread: Cholesky, meat: Array, errors: Errors, dispersion: float) -> Covariance:
    if not np.isfinite(meat).all():
        return Covariance(np.full_like(meat, np.nan), errors)
    sizes, axes = np.linalg.eigh(bread.root @ meat @ bread.root.T)
    if sizes.min(initial=0) < -1e-8 * sizes.max(initial=0):
        warn(
            "The two-way clustered covariance had negative eigenvalues, which were set to 0. This happens with few "
            "clusters, or with dummies for them; consider clustering one way.",
            DataWarning,
        )
    flat = np.abs(sizes) < 1e-11 * dispersion
    # G clusters can show only G − 1 directions. Fewer still means that some terms belong to single clusters.
    is_blind = np.count_nonzero(~flat) < min(len(sizes), errors.df if errors.kind == "cluster" else np.inf)
    null_space = axes[:, flat].T @ bread.root if is_blind else None
    return Covariance((axes * np.sqrt(np.maximum(sizes, 0))).T @ bread.root, errors, null_space)


def _correlated(information: Cholesky, meat: Array, fits: int) -> Array:
    """Separate fits keep their own covariances, and are joined by the correlation that their scores show."""
    white = information.root @ meat @ information.root.T
    sizes, axes = np.linalg.eigh(white + 1e-8 * np.eye(len(white)))
    # The nearest matrix with orthonormal columns gives each fit a unit covariance again.
    parts = [np.linalg.svd(part, full_matrices=False) for part in np.hsplit((axes * np.sqrt(abs(sizes))).T, fits)]
    return np.hstack([left @ right for left, _, right in parts]) @ information.root


def _row_meat(likelihood: Likelihood, coef: Array, information: Cholesky, power: int) -> Array:
    """Σ s s' / (1 − h)^power over the rows' repeats."""
    form = QuadraticForm(information.inverse()) if power else None

    def part(block: Block) -> tuple[Any, int]:
        design, scores = likelihood.row_scores(coef, block)
        squares = scores * scores if block.frequencies is None else scores * scores / block.frequencies
        if form is None:
            return design.gram(squares), 0
        assert isinstance(likelihood, GlmLikelihood)
        room = 1 - likelihood.leverages(coef, form, block)
        return design.gram(squares / room**power), int(np.count_nonzero(room < 1e-9))

    meat, alone = likelihood.blocks.sum(part)
    if alone:
        raise DataError(
            f"HC2 and HC3 divide by 1 − leverage, which is 0 in {alone:,} of the rows (such as a level with one row). "
            "Use vcov='HC1', or merge rare levels."
        )
    return meat


@dataclass(frozen=True, eq=False)
class _ClusterSums:
    """Parts, each with some clusters' labels and summed scores. They are merged whenever they have doubled."""

    parts: list[tuple[Any, Any]]

    def __add__(self, other: "_ClusterSums") -> "_ClusterSums":
        parts = self.parts + other.parts
        has_doubled = sum(len(keys) for keys, _ in parts[1:]) > len(parts[0][0])
        return _ClusterSums([_merged(parts)] if has_doubled else parts)


def _cluster_meat(
    likelihood: Likelihood, chunks: Source[Block], coef: Array, names: Sequence[str]
) -> tuple[Array, list[int]]:
    """Σ over clusters of their summed scores' outer product. Two ways add up, less their intersection."""
    ways = [(name,) for name in names] + ([tuple(names)] if len(names) == 2 else [])

    is_whole = chunks.in_memory and len(chunks.collect(len)) == 1

    def sums(block: Block) -> tuple[_ClusterSums, ...]:
        design, scores = likelihood.row_scores(coef, block)
        found = []
        for way in ways:
            codes, keys = _clusters(block, way)
            totals = design.group_sums(scores, codes, codes.max(initial=-1) + 1)
            found.append(_ClusterSums([(None if is_whole else keys(), totals)]))
        return tuple(found)

    meat, groups = np.zeros((len(coef), len(coef))), []
    for way, found in zip(ways, chunks.sum(sums)):
        totals = (found.parts[0] if len(found.parts) == 1 else _merged(found.parts))[1]
        count = totals.shape[0]
        if count < 2:
            raise DataError(f"cluster={way[0]!r} has one cluster in the rows used. Clustered errors need many.")
        meat += (1 if len(way) == 1 else -1) * count / (count - 1) * dense(totals.T @ totals)
        groups.append(count)
    return meat, groups[: len(names)]


def _clusters(block: Block, names: Sequence[str]) -> tuple[Array, Any]:
    """Each row's cluster, numbered from 0, and a function that gives the clusters' labels."""
    columns = [as_labels(block.rows[name]) for name in names]
    shape = [max(len(column.levels), 1) for column in columns]
    if len(columns) == 1 and columns[0].origin == "number":
        codes, cells = columns[0].codes, np.arange(len(columns[0].levels))
    else:
        codes, cells = pd.factorize(np.ravel_multi_index([column.codes for column in columns], shape))

    def keys() -> pd.Index:
        places = np.unravel_index(cells, shape)
        return pd.MultiIndex.from_arrays([pd.Index(c.levels).take(at) for c, at in zip(columns, places)])

    return codes, keys


def _merged(parts: Sequence[tuple[pd.Index, Any]]) -> tuple[pd.Index, Any]:
    """Add up the sums of clusters that span several chunks."""
    from scipy import sparse

    parts = [part for part in parts if len(part[0])] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    codes, labels = parts[0][0].append([keys for keys, _ in parts[1:]]).factorize()
    joining = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    totals = [sums for _, sums in parts]
    if all(isinstance(sums, np.ndarray) for sums in totals):
        return labels, joining @ np.vstack(totals)
    return labels, joining @ sparse.vstack([sparse.csr_array(sums) for sums in totals], format="csr")


def spanned(information: Cholesky, directions: Array) -> Array:
    """The root of the model's covariance within the span of some directions."""
    white = directions @ information.lower
    _, sizes, axes = np.linalg.svd(white / np.linalg.norm(white, axis=1, keepdims=True), full_matrices=False)
    return axes[sizes > 1e-4] @ information.root


def guarded(found: Covariance, information: Cholesky, free: Array, functionals: Array, dispersion: float) -> Covariance:
    """A sandwich sees no variation along the `free` directions, so the model's own variance is added there.

    `functionals` has a row for each separated coefficient; each ends with at least its Fisher variance.
    """
    root = np.vstack([found.root, np.sqrt(dispersion) * spanned(information, free)])
    model = information.root @ functionals.T
    short = np.maximum((model**2).sum(axis=0) - ((root @ functionals.T) ** 2).sum(axis=0), 0)
    # Each further row lies along that coefficient's column of the Fisher covariance.
    extra = (np.sqrt(short) / (model**2).sum(axis=0))[:, None] * (model.T @ information.root)
    described = f"{found.errors.description}, with the model's own variance where the sandwich can see none"
    return Covariance(np.vstack([root, extra[short > 0]]), replace(found.errors, description=described))
