"""The calls about a mixed model's random part."""

from __future__ import annotations

from typing import TYPE_CHECKING

from glmfit.api.docstrings import arguments_as_for
from glmfit.api.handle import Handle
from glmfit.deferred import Deferred
from glmfit.typing import DisplayLabels, Interval

if TYPE_CHECKING:
    from glmfit.report import mixed, table
else:
    mixed = Deferred("glmfit.report.mixed")
    table = Deferred("glmfit.report.table")


class RandomEffects(Handle):
    """Variance components, and each group's effects."""

    def variance_components(
        self,
        level: float = 0.95,
        ci: Interval | None = None,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """The standard deviations and correlations of the random effects.

        Args:
            level: The confidence level; by default 0.95.
            ci: `"profile"` or `"wald"`. By default the intervals are profiled, unless the model is large and the
                estimate is far from the boundary.
            labels: Names to show for variables and groups; by default their own.
            digits: The decimals shown; by default they follow the intervals.

        Returns:
            A `Table` with the columns `group` and `term`, such as `sd(Intercept)` and `cor(Intercept, time)`.

        Example:
            >>> fit = glmfit.logit("use ~ age + urban + (1 | district)", glmfit.datasets.load("contraception"))
            >>> fit.variance_components().to_frame()[["term", "estimate"]].round(2).values.tolist()
            [['sd(Intercept)', 0.44]]
        """
        return mixed.variance_table(self._model, level, ci, labels, digits)

    @arguments_as_for(variance_components)
    def intraclass_correlation(
        self,
        level: float = 0.95,
        ci: Interval | None = None,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """The intraclass correlation and the median odds or rate ratio of each random intercept.

        Args:
            level, ci, labels, digits: As for `variance_components`.

        Returns:
            A `Table` with the columns `group` and `term`. Counts have no latent scale, and so only the median ratio.

        Example:
            >>> fit = glmfit.logit("use ~ age + urban + (1 | district)", glmfit.datasets.load("contraception"))
            >>> fit.intraclass_correlation().to_frame().set_index("term")["estimate"].round(2).to_dict()
            {'intraclass correlation': 0.06, 'median odds ratio': 1.52}
        """
        return mixed.clustering_table(self._model, level, ci, labels, digits)

    @arguments_as_for(variance_components)
    def random_effects(
        self,
        group: str | None = None,
        term: str | None = None,
        level: float = 0.95,
        *,
        labels: DisplayLabels | None = None,
        digits: int | None = None,
    ) -> table.Table:
        """Each group's conditional modes, and their spread. The table's `plot()` is a caterpillar plot.

        Args:
            group: One grouping, such as `"site"`; by default all.
            term: One effect, such as `"Intercept"`; by default all.
            level, labels, digits: As for `variance_components`.

        Returns:
            A `Table` with the columns `group`, `term` and `level`.

        Example:
            >>> fit = glmfit.logit("use ~ age + urban + (1 | district)", glmfit.datasets.load("contraception"))
            >>> len(fit.random_effects().to_frame())
            60
        """
        return mixed.random_effects(self._model, group, term, level, labels, digits)
