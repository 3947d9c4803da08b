"""A fit's numbers, under the names that statsmodels users know."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glmfit.api.base import Result
from glmfit.deferred import Deferred
from glmfit.families import Family, NegativeBinomial
from glmfit.inference.separation import Separation

if TYPE_CHECKING:
    from glmfit.diagnostics import statistics
    from glmfit.estimands import coefficients
else:
    coefficients = Deferred("glmfit.estimands.coefficients")
    statistics = Deferred("glmfit.diagnostics.statistics")


class Numbers(Result):
    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values.copy(), index=self._model.naming.index.view(), copy=False)

    @property
    def params(self) -> pd.Series:
        """The coefficients. NaN where aliased; ±inf or NaN where separated and not penalised."""
        return self._series(self._model.params)

    @property
    def bse(self) -> pd.Series:
        """Their standard errors."""
        return self._series(self._model.bse)

    @property
    def pvalues(self) -> pd.Series:
        """Their p-values: Wald's, or the penalised likelihood ratio's for a Firth fit."""
        return self._series(coefficients.p_values(self._model))

    def conf_int(self, alpha: float | None = None, *, level: float = 0.95, ci: str | None = None) -> pd.DataFrame:
        """The limits `conf_low` and `conf_high`. Give `level=0.9`, or `alpha=0.1` as in statsmodels."""
        if alpha is not None and not 0 < alpha <= 0.5:
            raise ValueError(f"alpha={alpha!r} is the share outside the interval. Did you mean level={alpha!r}?")
        model, level = self._model, level if alpha is None else 1 - alpha
        frame = coefficients.coefficient_frame(
            model, range(len(model.params)), level, coefficients.choose_method(model, ci), tests=False
        )
        return frame[["conf_low", "conf_high"]].set_axis(model.naming.index.view())

    def cov_params(self) -> pd.DataFrame:
        """The covariance of the coefficients."""
        model = self._model
        root = np.where(np.isfinite(model.params), model.root, np.nan)
        return pd.DataFrame(root.T @ root, index=model.naming.index.view(), columns=model.naming.index.view())

    @property
    def formula(self) -> str:
        """The formula, as it was written."""
        return self._model.spec.formula

    @property
    def family(self) -> Family | None:
        """A GLM's family, with its `link`."""
        return self._model.family

    @property
    def method(self) -> str:
        """`"ml"` or `"firth"`."""
        return self._model.method

    @property
    def converged(self) -> bool:
        """Whether the maximum was reached and verified."""
        return self._model.converged

    @property
    def separation(self) -> Separation:
        """The verdict: `.kind`, `.rows` and `.terms`. It prints in plain words."""
        return self._model.separation

    @property
    def history(self) -> pd.DataFrame:
        """The objective's value and the Newton decrement at each iteration, and the work done by then."""
        return pd.DataFrame(self._model.history).rename_axis("iteration")

    @property
    def nobs(self) -> int:
        """The rows used, each as often as its frequency weight."""
        return self._model.sample.nobs

    @property
    def n_dropped(self) -> int:
        """The rows left out for missing values."""
        return self._model.sample.dropped

    @property
    def df_resid(self) -> int:
        """`nobs` less the number of coefficients that are not aliased."""
        return statistics.df_resid(self._model)

    @property
    def dispersion(self) -> float:
        """Pearson's estimate, or 1 for a family that fixes it."""
        return self._model.dispersion

    @property
    def theta(self) -> float | None:
        """The negative binomial's θ; None for other models."""
        return family.theta if isinstance(family := self._model.family, NegativeBinomial) else None

    @property
    def llf(self) -> float:
        """The log-likelihood, without any Firth penalty. NaN for a quasi-likelihood."""
        return statistics.statistic(self._model, "llf")

    @property
    def llnull(self) -> float:
        """The log-likelihood without the predictors."""
        return statistics.statistic(self._model, "llnull")

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return statistics.statistic(self._model, "deviance")

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept, if there is one, and the offset."""
        return statistics.statistic(self._model, "null_deviance")

    @property
    def aic(self) -> float:
        """Akaike's criterion. NaN with sampling weights."""
        return statistics.information_criterion(self._model, 2)

    @property
    def bic(self) -> float:
        """The Bayesian criterion, from the log-likelihood and `nobs`."""
        return statistics.information_criterion(self._model, float(np.log(self.nobs)))

    @property
    def pseudo_r2(self) -> pd.Series:
        """`mcfadden`, `nagelkerke` and `tjur`."""
        return pd.Series(statistics.pseudo_r2(self._model))
