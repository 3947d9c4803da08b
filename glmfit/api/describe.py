"""describe: a paper's first table."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from glmfit.api.entry_point import entry_point
from glmfit.api.options import check_survey
from glmfit.formula.survey import Survey
from glmfit.report.describe import description_table
from glmfit.report.table import Table
from glmfit.typing import Data, DisplayLabels, Names, PerRow, Summary


@entry_point
def describe(
    data: Data,
    variables: Names | None = None,
    by: str | None = None,
    *,
    summary: Literal["mean", "median"] | Mapping[str, Summary] | None = None,
    freq_weights: PerRow | None = None,
    prob_weights: PerRow | None = None,
    survey: Survey | None = None,
    subset: PerRow | None = None,
    labels: DisplayLabels | None = None,
    digits: int | None = None,
) -> Table:
    """A paper's first table: each variable's summary in each group, with standardised mean differences.

    Args:
        data: A pandas or Polars DataFrame, an Arrow table or a dict of arrays. Imputations are averaged.
        variables: The columns to describe; by default all but `by`, the weights, a design and identifiers.
        by: The column of groups; by default none. Rows that lack it are left out, and counted.
        summary: `"mean"` or `"median"` for every number, or a dict that gives some variables one of those or
            `"count"`. By default a skewed number has its median, and whole numbers with few values are counted.
        freq_weights: How many identical rows each row stands for; by default one.
        prob_weights: Sampling or inverse-probability weights, which make it a balance table; by default none.
        survey: A `Survey`; by default none. Means and percentages are then weighted, and have standard errors.
        subset: True for the rows to describe; by default all. The others stay in a survey's design.
        labels: Names to print, as in `{"lwt": "Weight", ("race", "white"): "White"}`; by default the data's own.
        digits: The decimals of summaries and percentages; by default they suit each variable. SMDs have three.

    Returns:
        A `Table`, whose frame has a row for each `variable` and `level`, and whose plot is a Love plot.

    Example:
        >>> table = glmfit.describe(glmfit.datasets.load("birthwt"), ["age", "race"], by="smoke")
        >>> table.to_frame().groupby("variable")["smd"].first().round(2).to_dict()
        {'age': 0.09, 'race': 0.76}
    """
    per_row = {"freq_weights": freq_weights, "prob_weights": prob_weights, "survey": survey, "subset": subset}
    if survey is not None:
        check_survey(survey, per_row)
    return description_table(data, variables, by, summary, per_row, labels, digits)
