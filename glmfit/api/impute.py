"""impute: multiple imputation by chained equations."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, overload

import pandas as pd

from glmfit.api.call import Call
from glmfit.api.fit import Fit
from glmfit.api.options import check_survey
from glmfit.deferred import Deferred
from glmfit.errors import DataError, DataWarning, warn
from glmfit.estimands.variables import listed
from glmfit.formula.completed import Drawn
from glmfit.formula.frames import Frame, as_frame, is_dask
from glmfit.formula.sampling import SamplingDesign, with_crossings
from glmfit.formula.survey import Survey
from glmfit.report import imputations as account
from glmfit.report.table import Table
from glmfit.resampling.imputation import plan
from glmfit.resampling.imputation.for_model import impute_for
from glmfit.resampling.imputation.imputed import Imputed
from glmfit.typing import ClusterOption, Data, Figure, Names

if TYPE_CHECKING:
    from glmfit.report.plots import imputations as plots
else:
    plots = Deferred("glmfit.report.plots.imputations")

DEFAULT_M = 20
#: Compatible draws also condition on the imputed values, so they take longer to forget where they began.
SWEEPS, COMPATIBLE_SWEEPS = 10, 20


class Imputations(Sequence[pd.DataFrame], Drawn):
    """Completed frames, as `impute` returns them. Any model takes them as its data, and gives one pooled fit.

    It holds the data once, and makes each frame anew when it is asked for. It prints as its summary.

    Example:
        >>> imputed = glmfit.impute(glmfit.datasets.load("pima_missing"), m=5)
        >>> len(imputed), bool(imputed[0].isna().any().any())
        (5, False)
    """

    def __init__(self, data: pd.DataFrame, imputed: Imputed) -> None:
        self._data, self._imputed = data, imputed

    def _completed(self) -> tuple[list[Frame], Collection[str]]:
        return self._imputed.frames(as_frame(self._data)), self._imputed.fillings

    def __len__(self) -> int:
        return self._imputed.m

    @overload
    def __getitem__(self, which: int) -> pd.DataFrame: ...

    @overload
    def __getitem__(self, which: slice) -> Imputations: ...

    def __getitem__(self, which: int | slice) -> pd.DataFrame | Imputations:
        if isinstance(which, slice):
            return Imputations(self._data, self._imputed.take(which))
        if not isinstance(which, Integral):
            raise TypeError(
                "Imputations are chosen by number, as in imputed[0]. To change each, make a list: "
                "[frame.assign(...) for frame in imputed]. To fit some of the rows, pass subset=."
            )
        return self._imputed.completed(self._data, range(len(self))[which])

    def summary(self) -> Table:
        """What was imputed and how, and which columns were left out.

        Returns:
            A `Table` with a row for each imputed `variable`: how many values were `missing`, and the `method`.

        Example:
            >>> imputed = glmfit.impute(glmfit.datasets.load("pima_missing"), m=5)
            >>> imputed.summary().to_frame()["missing"].tolist()
            [13, 98, 3]
        """
        return account.summary(as_frame(self._data), self._imputed)

    def plot_chains(self, variables: Names | None = None) -> Figure:
        """Draw the mean of each chain's imputed values after each sweep. They should mingle, without a trend.

        Args:
            variables: Which imputed columns; by default all.

        Returns:
            The matplotlib Figure, with a panel for each.

        Example:
            >>> figure = glmfit.impute(glmfit.datasets.load("pima_missing"), m=5).plot_chains()
        """
        return plots.chains(as_frame(self._data), self._imputed, variables)

    def plot_values(self, variables: Names | None = None) -> Figure:
        """Draw the distribution of each imputation's values beside that of the observed ones.

        Args:
            variables: Which imputed columns; by default all.

        Returns:
            The matplotlib Figure, with a panel for each.

        Example:
            >>> figure = glmfit.impute(glmfit.datasets.load("pima_missing"), m=5).plot_values("skin")
        """
        return plots.values(as_frame(self._data), self._imputed, variables)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def impute(
    data: Data,
    m: int = DEFAULT_M,
    seed: int | None = 0,
    *,
    variables: Names | None = None,
    exclude: Names | None = None,
    cluster: ClusterOption | None = None,
    survey: Survey | None = None,
    model: Fit | None = None,
    sweeps: int | None = None,
) -> Imputations:
    """Fill in missing values m times, by chained equations. They must be missing at random, given the other columns.

    Numbers are drawn by predictive mean matching, and labels from a logistic, multinomial or ordinal regression.
    Keep the outcome among the columns.

    Args:
        data: A pandas or Polars DataFrame, an Arrow table, or a dict of arrays.
        m: How many imputations; by default 20.
        seed: The same seed gives the same imputations; by default 0.
        variables: The columns to impute and to predict from. By default all but identifiers, dates, and columns
            with one value or none.
        exclude: Columns to leave as they are, and not to use; by default none.
        cluster: The name of the clusters' column, `"a:b"` for a crossing, or a list for several ways; by default
            none. A row is then predicted from its fellows too, and what belongs to a cluster is drawn once.
        survey: A `Survey`, whose weights are then a predictor, and whose units are clusters. By default that of
            the `model`, or none.
        model: A fit to the same data, whose interactions, curves and clusters the imputations are to agree with; by
            default none. Rows that lack its outcome are left as they are.
        sweeps: How often each column is drawn in turn; by default 10, or 20 with a `model`.

    Returns:
        `Imputations`: a sequence of pandas frames, with the same types and observed values as the data.

    Example:
        >>> imputed = glmfit.impute(glmfit.datasets.load("pima_missing"))
        >>> glmfit.logit("diabetes ~ glu + bmi + skin", imputed).nobs
        300
    """
    if sweeps is None:
        sweeps = SWEEPS if model is None else COMPATIBLE_SWEEPS
    for option, value, least in (("m", m, 1), ("sweeps", sweeps, 1), ("seed", 0 if seed is None else seed, 0)):
        if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
            raise ValueError(f"{option}={value!r:.40} must be a whole number, {least} or more.")
    call = None if model is None else _call_of(model)
    if survey is not None:
        check_survey(survey, {})
    elif call is not None:
        survey = call.arguments.get("survey")
    own = _as_pandas(data)
    frame = as_frame(own)
    named, excluded = ([str(name) for name in listed(given)] for given in (variables, exclude))
    ways = [SamplingDesign.of(with_crossings({"cluster": way}, frame)).clusters[0] for way in _read_ways(cluster)]
    grouping = [name for way in ways for name in way]
    for name in (*named, *excluded, *grouping):
        frame.label(name)
    names = [
        name
        for name in dict.fromkeys(frame.names if variables is None else named)
        if name not in (*excluded, *grouping)
    ]
    request = plan.Request(int(m), seed, int(sweeps), names, named, ways, survey)
    imputed = plan.impute(frame, request) if call is None else impute_for(call.with_data, frame, request)
    if clash := [name for name in excluded if name in imputed.used]:
        raise ValueError(f"{clash[0]!r} is in exclude=, and in the model or the survey too. Leave it out of one.")
    if in_index := [name for name in imputed.fillings if name not in frame.names]:
        raise DataError(f"{in_index[0]!r} has gaps, and is part of the index. Make it a column with reset_index().")
    for caution in account.unseen_cautions(imputed, imputed.fillings):
        warn(caution, DataWarning)
    return Imputations(own, replace(imputed, left_out={**imputed.left_out, **dict.fromkeys(excluded, "excluded")}))


def _call_of(model: Any) -> Call:
    if not isinstance(model, Fit) or model._call is None:
        raise TypeError("model= takes a fit as logit(), glm() and their kin return it, and not a saved or pickled one.")
    return model._call


def _read_ways(cluster: Any) -> list[str]:
    ways = listed(cluster)
    if not all(isinstance(way, str) for way in ways) or isinstance(cluster, pd.Series):
        raise ValueError("cluster= takes the names of columns here. Add the clusters to the data, and name them.")
    return ways


def in_memory(data: Any) -> Frame:
    if is_dask(data):
        raise NotImplementedError(
            "Imputation needs all the rows at once, and glmfit never collects a Dask DataFrame. "
            "Pass the columns that it needs as a pandas frame."
        )
    return as_frame(data)


def _as_pandas(data: Any) -> pd.DataFrame:
    """A copy, so that later changes to the data do not reach the imputations."""
    frame = in_memory(data)
    own = data.copy() if isinstance(data, pd.DataFrame) else pd.DataFrame(dict(frame.columns()), copy=True)
    if own.empty:
        raise DataError("The data have no rows or no columns, so there is nothing to impute. Check any filter.")
    return own
