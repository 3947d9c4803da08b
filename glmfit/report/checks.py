"""The tables of a model's checks."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.diagnostics import collinearity, linearity
from glmfit.errors import counted, listing
from glmfit.inference.model import Model
from glmfit.report import numbers, review
from glmfit.report.hypothesis_tests import table_of_tests
from glmfit.report.labels import DisplayNames
from glmfit.report.plots.diagnostics import overview
from glmfit.report.sheet import Chart, Sheet, Style, from_columns
from glmfit.report.table import Table
from glmfit.typing import Axes, Figure


def vif(model: Model, labels: Any, digits: int | None) -> Table:
    numbers.check_digits(digits)
    frame, words = collinearity.vif(model), DisplayNames.read(labels, [model.spec])
    decimals = 2 if digits is None else digits

    def layout() -> Sheet:
        columns = [
            ("", [words.crossing(model.spec, term.factors) for term in model.spec.terms if term.factors]),
            ("GVIF", [numbers.fixed(value, decimals) for value in frame["gvif"]]),
            ("df", list(map(str, frame["df"]))),
            ("GVIF^(1/2df)", [numbers.fixed(value, decimals) for value in frame["gvif_scaled"]]),
        ]
        notes = [
            "The last column is how many times wider a term's intervals are than if it were unrelated to the rest."
        ]
        if not model.spec.has_intercept:
            notes.append("Without an intercept, the predictors' means count as collinearity.")
        points = {i: (value, np.nan, np.nan) for i, value in enumerate(frame["gvif_scaled"])}
        chart = Chart("GVIF^(1/2df)", {"": points}, null=1, decimals=decimals)
        return Sheet("Variance inflation", *from_columns(columns), notes=tuple(notes), chart=chart)

    return Table(frame, layout)


def linearity_table(model: Model, labels: Any, digits: int | None) -> Table:
    frame, spec = linearity.linearity(model), model.spec
    notes = ["Score tests against a restricted cubic spline with up to four knots. A small p suggests a curve."]
    if model.covariance.is_robust:
        notes.append(f"{model.covariance.description}.")
    curved = [f for i, f in enumerate(spec.factors) if f.levels is None and not linearity.is_straight(spec, i)]
    if names := dict.fromkeys(name for factor in curved for name in factor.expression.columns):
        notes.append(f"Not tested, as they are not one straight line in the model: {listing(names, 8, False)}.")
    if (frame["df"] == 0).any():
        notes.append("With 0 df, a variable has too few distinct values to bend.")
    return table_of_tests(model, frame, "Linearity on the link scale", notes, labels, digits)


class Check(Table):
    """What needs attention in a fit. `to_frame()` has each `check`, its `status` and the `detail`.

    Attributes:
        attention: The names of the checks that need attention.

    Example:
        >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
        >>> fit.check().to_frame()["check"].tolist()
        ['convergence', 'separation', 'sample size', 'collinearity', 'linearity', 'influence']
    """

    attention: list[str]

    def __init__(self, model: Model) -> None:
        findings = review.review(model)
        self.attention = [finding.check for finding in findings if finding.status == review.ATTENTION]
        count = len(self.attention)
        lead = (
            f"{counted(count, 'check')} of {len(findings)} {'needs' if count == 1 else 'need'} attention"
            if count
            else "Nothing needs attention"
        )
        rows = [
            [name, status.upper() if status == review.ATTENTION else status, detail]
            for name, status, detail in findings
        ]
        styles: list[Style] = ["heading" if finding.status == review.ATTENTION else "" for finding in findings]
        sheet = Sheet(
            f"Model check: {model.spec.formula}",
            ["check", "status", "detail"],
            rows,
            3,
            (lead,),
            styles=tuple(styles),
            formula=model.spec.formula,
        )
        super().__init__(pd.DataFrame(findings), sheet, draw=partial(overview, model))

    # Unlike other tables, this one draws several plots.
    def plot(self, ax: Sequence[Axes] | None = None) -> Figure:  # type: ignore[override]
        """Draw binned residuals, calibration, influence and collinearity, where they apply. Needs the `plot` extra.

        Args:
            ax: Four Axes to draw on. By default a new figure has them.

        Returns:
            The Figure.

        Example:
            >>> fit = glmfit.logit("low ~ age + lwt + smoke", glmfit.datasets.load("birthwt"))
            >>> figure = fit.check().plot()
        """
        assert self._draw is not None
        return self._draw(ax)
