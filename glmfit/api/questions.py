"""The questions that a paper asks of a fit: contrasts, trends, interaction, treatment effects and subgroups."""

from __future__ import annotations

from typing import TYPE_CHECKING

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.handle import Handle
from glmfit.deferred import Deferred
from glmfit.models.kind import Ability
from glmfit.typing import DisplayLabels, Hypothesis, Interval, Names, Scores, SubgroupMeasure

if TYPE_CHECKING:
    from glmfit.api import subgroups as subgroup_models
    from glmfit.report import contrasts, table, trial
else:
    subgroup_models = Deferred("glmfit.api.subgroups")
    contrasts = Deferred("glmfit.report.contrasts")
    table = Deferred("glmfit.report.table")
    trial = Deferred("glmfit.report.trial")


class Questions(Handle):
    """Comparisons that go beyond one coefficient."""

    def contrast(
        self,
        hypothesis: Hypothesis,
        level: float = 0.95,
        ci: Interval | None = None,
        *,
        exponentiate: bool = False,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """Linear combinations of the coefficients, with their intervals and tests.

        Args:
            hypothesis: Text such as `"a - b, a + 2 * c"` in the names of `params`, or a matrix with a row for each.
            level: The intervals' coverage, between 0 and 1; by default 0.95.
            ci: `"wald"` or `"profile"`. By default Wald, and profile for a Firth fit.
            exponentiate: Whether to give them as ratios; by default not.
            labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
            digits: The number of decimals. By default they suit the table.

        Returns:
            A `Table`.

        Example:
            >>> fit = glmfit.logit("low ~ race + smoke + lwt", glmfit.datasets.load("birthwt"))
            >>> fit.contrast("race[T.white] - race[T.other]").to_frame()["estimate"].round(2).tolist()
            [-0.97]
        """
        model = self._model_with(Ability.STANDARD_ERRORS, "contrast()")
        return contrasts.coefficient_contrasts(model, hypothesis, level, ci, exponentiate, labels, digits)

    @arguments_as_for(contrast)
    def trend_test(
        self,
        variable: str,
        scores: Scores | None = None,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """The test for trend across a factor's levels: the Wald test of their scores, in a refit with those instead.

        Args:
            variable: A factor that is in no interaction.
            scores: A number for each level, in order or by level. By default 1, 2, … in the order of the levels,
                which the table shows.
            labels, digits: As for `contrast`.

        Returns:
            A `Table` with one row.

        Example:
            >>> fit = glmfit.logit("use ~ livch + age + urban", glmfit.datasets.load("contraception"))
            >>> print(f"{fit.trend_test('livch').to_frame()['p_value'].item():.0e}")
            4e-12
        """
        return contrasts.trend_table(self._model, variable, scores, labels, digits)

    @arguments_as_for(contrast)
    def interaction(
        self, a: str, b: str, level: float = 0.95, *, labels: DisplayLabels | None = None, digits: int | None = None
    ) -> table.Table:
        """Knol and VanderWeele's table: ratios against one reference and within strata, RERI, AP and their ratio.

        Args:
            a: A factor or 0/1 column.
            b: Another, which the formula crosses with `a`.
            level, labels, digits: As for `contrast`.

        Returns:
            A `Table`. Its `term` is `joint`, `a`'s name, `b`'s name, `RERI`, `AP` or `multiplicative`.

        Example:
            >>> fit = glmfit.logit("low ~ smoke * ui + age", glmfit.datasets.load("birthwt"))
            >>> fit.interaction("smoke", "ui").to_frame()["term"].tolist()[-3:]
            ['RERI', 'AP', 'multiplicative']
        """
        return trial.interaction_table(self._model, a, b, level, labels, digits)

    @arguments_as_for(contrast)
    def treatment_effect(
        self, arm: str, level: float = 0.95, *, labels: DisplayLabels | None = None, digits: int | None = None
    ) -> table.Table:
        """Each randomised arm's standardised risk, and their difference, ratios and number needed to treat.

        The errors hold even if the model is wrong, but only if the arms were randomised. For an observed exposure, use
        `marginal_effects` and `risk_ratios`.

        Args:
            arm: A factor or 0/1 column. Its reference level is the control.
            level, labels, digits: As for `contrast`.

        Returns:
            A `Table`. Its `term` is `risk`, `risk difference`, `risk ratio`, `odds ratio` or `NNT`; or for an outcome
            that is no event, `mean`, `mean difference` or `mean ratio`.

        Example:
            >>> fit = glmfit.logit("outcome ~ rx + risk", glmfit.datasets.load("indo_rct"))
            >>> fit.treatment_effect("rx").to_frame().set_index("term")["estimate"].round(2)["risk difference"].item()
            -0.08
        """
        return trial.treatment_table(self._model, arm, level, labels, digits)

    @arguments_as_for(contrast)
    def subgroups(
        self,
        arm: str,
        variables: Names,
        measure: SubgroupMeasure | None = None,
        level: float = 0.95,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """The arm's effect in each subgroup, and the test of interaction. `plot()` draws a trial's forest plot.

        For each variable in turn, the model is fitted again with `arm * variable` added.

        Args:
            arm: A factor with two levels, or a 0/1 column.
            variables: Columns of the fit's frame that hold groups. They need not be in the formula.
            measure: By default the model's own ratio, such as `"odds ratio"` or `"rate ratio"`. `"risk ratio"` and
                `"risk difference"`, or `"mean ratio"` and `"mean difference"`, compare averaged predictions.
            level, labels, digits: As for `contrast`.

        Returns:
            A `Table`, keyed by `subgroup` and `level`, with `p_interaction`.

        Example:
            >>> fit = glmfit.logit("outcome ~ rx + risk", glmfit.datasets.load("indo_rct"))
            >>> fit.subgroups("rx", ["gender"]).to_frame()["level"].tolist()
            ['1_female', '2_male']
        """
        return subgroup_models.subgroups_of(self._model, self._call, arm, variables, measure, level, labels, digits)
