"""Fit: the finished, immutable result of a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from glmfit.inference import prediction
from glmfit.report import tables
from glmfit.report.summary import summary
from glmfit.report.table import Table
from glmfit.results.numbers import Numbers

Names = str | Sequence[str] | None


class Fit(Numbers):
    """A fitted model. It prints as its summary."""

    def summary(self, level: float = 0.95, ci: str | None = None) -> Table:
        """What was modelled and how, with the coefficients and their ratios."""
        return summary(self._model, level, ci)

    def coefficients(self, level: float = 0.95, ci: str | None = None) -> Table:
        """The coefficients. `ci` is `"wald"` or `"profile"`; profile intervals come with likelihood-ratio tests."""
        return tables.coefficients(self._model, level, ci)

    def ratios(self, variable: Names = None, per: Any = None, level: float = 0.95, ci: str | None = None) -> Table:
        """Odds, risk or rate ratios, whichever the link gives."""
        return tables.ratio_table(self._model, variable, per, level, ci)

    def odds_ratios(self, variable: Names = None, per: Any = None, level: float = 0.95, ci: str | None = None) -> Table:
        """Odds ratios, without the intercept."""
        if self._model.ratio not in ("odds ratio", None):
            raise ValueError(f"This model gives {self._model.ratio}s, not odds ratios. Call ratios().")
        return self.ratios(variable, per, level, ci)

    def marginal_effects(
        self,
        variables: Names = None,
        at: Mapping[str, Any] | str | None = None,
        by: Names = None,
        level: float = 0.95,
        new: Any = None,
    ) -> Table:
        """Each variable's effect on the mean, through every term that holds it.

        Args:
            variables: Which ones; by default all.
            at: Values to give every row, as in `{"age": [20, 30]}`, or `"mean"` for one typical row.
            by: Variables within whose groups to average.
            level: The intervals' coverage.
            new: Rows to average over, in place of the training rows.
        """
        return tables.marginal_effects(self._model, variables, at, by, new, level)

    def predict(self, new: Any = None, scale: str = "response", *, offset: Any = None, exposure: Any = None) -> Any:
        """A Series on the index of `new` (a frame for several classes), with NaN where an input is missing.

        Args:
            new: The rows to score; by default those used in the fit.
            scale: `"response"` or `"link"`.
            offset: The new rows' offset, if the fit's was given as values or is in another column.
            exposure: Likewise.
        """
        return prediction.predict(self._model, new, scale, {"offset": offset, "exposure": exposure})

    def predictions(
        self, new: Any = None, at: Mapping[str, Any] | str | None = None, by: Names = None, level: float = 0.95
    ) -> Table:
        """Predictions with intervals that stay in range: for each row, or averaged if `at` or `by` is given."""
        return tables.predictions(self._model, new, at, by, level)

    def wald_test(self, hypothesis: Any) -> Table:
        """Test linear equations in the coefficients, given as text such as `"a = 0, b = c"` or as `(L, c)`."""
        return tables.wald_test(self._model, hypothesis)

    def anova(self, test: str | None = None) -> Table:
        """Type II tests of the terms: `"lr"`, `"wald"` or `"score"`. The default is `"lr"`, or Wald with robust errors."""
        return tables.anova(self._model, test)

    def design_matrix(self) -> pd.DataFrame:
        """The design as patsy builds it. Its columns are in patsy's order, so match them to `params` by name."""
        return prediction.design_matrix(self._model)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().to_html()


def lr_test(small: Fit, big: Fit) -> Table:
    """The likelihood-ratio test of two fits. Raises unless they are nested and used the same rows."""
    return tables.nested_test(small._model, big._model, "lr")


def score_test(small: Fit, big: Fit) -> Table:
    """Rao's score test of two fits. Raises unless they are nested and used the same rows."""
    return tables.nested_test(small._model, big._model, "score")
