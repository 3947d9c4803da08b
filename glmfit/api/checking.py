"""The calls that check an unpenalised fit: residuals, influence and assumptions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.handle import Handle
from glmfit.deferred import Deferred
from glmfit.models.kind import Ability
from glmfit.typing import DisplayLabels, ResidualKind

if TYPE_CHECKING:
    from glmfit.diagnostics import influence, residuals
    from glmfit.report import checks, hypothesis_tests, table
else:
    influence = Deferred("glmfit.diagnostics.influence")
    residuals = Deferred("glmfit.diagnostics.residuals")
    checks = Deferred("glmfit.report.checks")
    table = Deferred("glmfit.report.table")
    hypothesis_tests = Deferred("glmfit.report.hypothesis_tests")


class Checking(Handle):
    """Whether the model suits the data."""

    def check(self) -> checks.Check:
        """A short report of what needs attention: separation, few events, collinearity, curves, influential rows.

        Returns:
            A `Check`: a `Table` whose `attention` lists the checks that failed.

        Example:
            >>> fit = glmfit.logit("participation ~ age + income", glmfit.datasets.load("swisslabor"))
            >>> fit.check().attention
            ['linearity']
        """
        return checks.Check(self._model_with(Ability.CHECKS, "check()"))

    def residuals(self, kind: ResidualKind | None = None, *, seed: int | None = 0) -> pd.Series | pd.DataFrame:
        """The residuals of the rows used in the fit.

        Args:
            kind: `"response"`, `"pearson"`, `"deviance"` or `"quantile"`. The default is deviance for a GLM, and
                response otherwise.
            seed: For quantile residuals, which are randomised where the outcome is discrete; by default 0.

        Returns:
            A Series on the index of the rows, or a frame for several classes.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.residuals("pearson").head(3).round(2).tolist()
            [-0.45, -0.41, -0.99]
        """
        return residuals.residuals(self._model_with(Ability.RESIDUALS, "residuals()"), kind, seed)

    def influence(self, dfbetas: bool = True) -> pd.DataFrame:
        """How much each row moves the fit of a `logit` or `glm`.

        Args:
            dfbetas: Whether to add a column `dfbetas_<name>` for each coefficient: the estimate less the one-step
                estimate without the row, in standard errors. True by default. They are as large as the design matrix.

        Returns:
            A frame on the index of the rows, with `leverage` and `cooks_distance`.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.influence()["cooks_distance"].nlargest(2).round(3).to_dict()
            {132: 0.057, 146: 0.053}
        """
        return influence.influence_frame(self._model, dfbetas)

    def vif(self, *, labels: DisplayLabels | None = None, digits: int | None = None) -> table.Table:
        """Each term's generalised variance inflation factor.

        Args:
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals printed. By default they suit the table.

        Returns:
            A `Table` of `gvif`, `df`, and `gvif_scaled` = gvif^(1/(2 df)).

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.vif().to_frame()["gvif"].round(2).tolist()
            [1.02, 1.02, 1.0]
        """
        return checks.vif(self._model_with(Ability.CHECKS, "vif()"), labels, digits)

    @arguments_as_for(vif)
    def linearity(self, *, labels: DisplayLabels | None = None, digits: int | None = None) -> table.Table:
        """For each numeric variable, a score test of its straight line on the link scale against a spline.

        Args:
            labels, digits: As for `vif`.

        Returns:
            A `Table` of each test's `statistic`, `df` and `p_value`. A small p suggests a curve.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> fit.linearity().to_frame().set_index("term")["p_value"].round(2).to_dict()
            {'age': 0.16, 'lwt': 0.41}
        """
        return checks.linearity_table(self._model_with(Ability.CHECKS, "linearity()"), labels, digits)

    @arguments_as_for(vif)
    def proportional_odds_test(self, *, labels: DisplayLabels | None = None, digits: int | None = None) -> table.Table:
        """For an ordinal fit: score tests that all terms, and each term, have one coefficient for every cut.

        Args:
            labels, digits: As for `vif`.

        Returns:
            A `Table` of each test's `statistic`, `df` and `p_value`. The first row tests all the terms.

        Example:
            >>> housing = glmfit.datasets.load("housing")
            >>> fit = glmfit.ordinal("Sat ~ Infl + Cont", housing, ["Low", "Medium", "High"], freq_weights="Freq")
            >>> fit.proportional_odds_test().to_frame()["p_value"].round(2).tolist()
            [0.45, 0.63, 0.17]
        """
        model = self._model_with(Ability.PROPORTIONAL_ODDS, "proportional_odds_test()")
        return hypothesis_tests.proportional_odds_test(model, labels, digits)
