"""Rubin's rules: the covariance of estimates that are averaged over m imputations.

It is T = W + (1 + 1/m) B, where W is the mean of the imputations' own covariances and B is the covariance of their
estimates. Both parts are kept as roots, so that any row of a Jacobian has its share of each.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.covariance.covariance import Covariance
from glmfit.covariance.jacobian import Jacobian


@dataclass(frozen=True, eq=False, kw_only=True)
class Pooled(Covariance):
    #: Each imputation's own covariance, and which columns of a Jacobian it is for.
    parts: tuple[Covariance, ...]
    columns: tuple[slice, ...]
    #: The roots of W and of (1 + 1/m) B.
    within: Any
    between: Any
    #: The complete-data degrees of freedom, where a part has none of its own: as in mice, the residual ones.
    residual_df: float

    @classmethod
    def of_coefficients(cls, parts: Sequence[Covariance], values: Array, residual_df: float, words: str) -> "Pooled":
        """`values` has a row for each imputation."""
        within = np.vstack([part.root for part in parts]) / np.sqrt(len(parts))
        between = scaled_deviations(values)
        root, within = (_triangle(rows) for rows in (np.vstack([within, between]), within))
        return cls._of(parts, root, words, (slice(None),) * len(parts), within, between, residual_df)

    def of_estimates(self, parts: Sequence[Covariance]) -> "Pooled":
        """For estimates whose Jacobians differ between the imputations.

        A row of their joint Jacobian is each imputation's row in turn, and then the estimate's `scaled_deviations`.
        """
        from scipy import sparse

        count = len(parts)
        edges = np.cumsum([0, *(part.root.shape[1] for part in parts)]).tolist()
        blocks = [*(part.root / np.sqrt(count) for part in parts), np.eye(count)]
        root = sparse.block_diag([sparse.coo_array(block) for block in blocks], format="csr")
        columns = tuple(slice(*pair) for pair in pairwise(edges))
        words = self.description if parts[0].kind == self.kind else parts[0].description
        return self._of(parts, root, words, columns, root[:-count], root[-count:], self.residual_df)

    @classmethod
    def _of(
        cls,
        parts: Sequence[Covariance],
        root: Any,
        words: str,
        columns: tuple[slice, ...],
        within: Any,
        between: Any,
        residual_df: float,
    ) -> "Pooled":
        return cls(
            root,
            parts[0].kind,
            words,
            min(part.df for part in parts),
            float(np.mean([part.dispersion for part in parts])),
            bread=parts[0].bread,
            parts=tuple(parts),
            columns=columns,
            within=within,
            between=between,
            residual_df=residual_df,
        )

    @property
    def df_name(self) -> str:
        return "Barnard and Rubin's"

    def deciding_columns(self, rows: Array) -> Array:
        return rows[:, self.columns[0]]

    def complete_df(self, each: Sequence[Any]) -> Any:
        """From each imputation's own degrees of freedom."""
        df = np.mean(each, axis=0)
        return np.where(np.isinf(df), self.residual_df, df)

    def _missing_share(self, rows: Array) -> Array:
        """λ: the share of each row's variance that lies between the imputations."""
        within, between = (np.sum((rows @ root.T) ** 2, axis=-1) for root in (self.within, self.between))
        return between / np.where(within + between == 0, 1, within + between)

    def df_of(self, jacobian: Jacobian) -> Array:
        def of_batch(rows: Array) -> Array:
            each = [part.df_of(Jacobian.of(rows[:, own])) for part, own in zip(self.parts, self.columns)]
            return barnard_rubin(len(self.parts), np.nan_to_num(self._missing_share(rows)), self.complete_df(each))

        return self.in_batches(of_batch, jacobian)

    def missing_information(self, jacobian: Jacobian, df: Array) -> Array:
        share = self.in_batches(self._missing_share, jacobian)
        return share + (1 - share) * 2 / (df + 3)


def scaled_deviations(values: Array) -> Array:
    """The root of (1 + 1/m) B, from a row of estimates for each imputation."""
    count = len(values)
    return (values - values.mean(axis=0)) * np.sqrt((1 + 1 / count) / (count - 1))


def _triangle(root: Array) -> Array:
    """A root of the same covariance, with no more rows than columns. A column that is NaN stays so."""
    is_known = np.isfinite(root).all(axis=0)
    return np.where(is_known, np.linalg.qr(np.where(is_known, root, 0), mode="r"), np.nan)


def barnard_rubin(count: int, share: Any, complete_df: Any) -> Any:
    """The degrees of freedom of one estimate (Barnard and Rubin 1999)."""
    observed = (1 - share) * complete_df * (complete_df + 1) / (complete_df + 3)
    return (count - 1) * observed / (count - 1 + share**2 * observed)


def d1_df(count: int, constraints: int, increase: float, complete_df: float) -> float:
    """The denominator's degrees of freedom of the D1 test, given the mean relative increase of the variance.

    They are Reiter's (2007), as in mice. His expansion needs more than a few imputations and residual degrees of
    freedom. Short of those, Li et al.'s (1991) are combined with the complete data's as Barnard and Rubin do.
    """
    share, t = increase / (1 + increase), constraints * (count - 1)
    if constraints == 1:
        # So that the test of one coefficient has the p-value of its own row.
        return float(barnard_rubin(count, share, complete_df))
    adjusted = complete_df * (complete_df + 1) / (complete_df + 3)
    if t <= 4:
        inverse = 2 * share**2 / (t * (1 + 1 / constraints))
    else:
        a = increase * t / (t - 2)
        c1, c2 = adjusted - 2 * (1 + a), adjusted - 4 * (1 + a)
        if c2 > 0:
            first = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
            second = 4 / (c2 * c1) + 16 * c1 / c2**3 + 8 / c2**2
            return 4 + 1 / (1 / c2 + a**2 * (first + second) / (t - 4))
        inverse = a**2 / (4 * a**2 + (t - 4) * (1 + a) ** 2)
    return 1 / (inverse + 1 / ((1 - share) * adjusted))
