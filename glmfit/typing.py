"""The types in glmfit's public signatures: what counts as data, and the allowed values of each choice."""

import os
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

import pandas as pd
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from docx.document import Document as Document
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
else:
    # Stand-ins, so that `typing.get_type_hints` works without the optional extras.
    class Axes:
        """A `matplotlib.axes.Axes`."""

    class Figure:
        """A `matplotlib.figure.Figure`."""

    class Document:
        """A `docx.Document`."""


class Columnar(Protocol):
    """A Polars or Dask DataFrame, or an Arrow table, described without importing its library."""

    @property
    def columns(self) -> Any: ...

    def __getitem__(self, name: str, /) -> Any: ...


#: Rows of data. A model also takes several imputations of them.
Data: TypeAlias = pd.DataFrame | Columnar | Mapping[str, ArrayLike] | Sequence[pd.DataFrame]
#: A value for each row: a column's name, a Series (matched by index) or an array (matched by position).
PerRow: TypeAlias = str | pd.Series | ArrayLike
#: One or two ways of clustering.
ClusterOption: TypeAlias = PerRow | Sequence[PerRow] | pd.DataFrame
#: A value of a factor, or a class of the outcome.
Level: TypeAlias = Hashable
#: One variable, or several.
Names: TypeAlias = str | Sequence[str]
#: One value or several for each variable, as in `{"age": [20, 30], "smoke": "no"}`.
Values: TypeAlias = Mapping[str, Level | ArrayLike]
#: Names to print, by variable or by `(variable, level)`. Any, as a Mapping's key type would have to match exactly.
DisplayLabels: TypeAlias = Mapping[Any, str]
Summary: TypeAlias = Literal["mean", "median", "count"]
Spread: TypeAlias = Literal["sd", "iqr"]
#: The units of a ratio, by variable or for all.
Per: TypeAlias = Mapping[str, float | Spread] | float | Spread
#: Two values to compare, by variable or for the only one.
Between: TypeAlias = Mapping[str, Sequence[float]] | Sequence[float]
#: The costs of a `"false_positive"` and a `"false_negative"`.
Costs: TypeAlias = Mapping[str, float]
#: Linear equations in the coefficients: text, their values by name, a matrix L, or a pair (L, c).
Hypothesis: TypeAlias = str | Mapping[str, float] | ArrayLike | tuple[ArrayLike, ArrayLike]
#: A weight for each row of a table: one comparison, a matrix of them, or several by name.
Comparisons: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
#: A number for each level of a factor: in order, or by level.
Scores: TypeAlias = ArrayLike | Mapping[Any, float]
FilePath: TypeAlias = str | os.PathLike[str]

FamilyName: TypeAlias = Literal[
    "binomial", "quasibinomial", "poisson", "quasipoisson", "negative_binomial", "gaussian", "gamma", "inverse_gaussian"
]
PenalisedFamilyName: TypeAlias = Literal[
    "binomial", "quasibinomial", "poisson", "quasipoisson", "gaussian", "gamma", "inverse_gaussian", "multinomial"
]
LinkName: TypeAlias = Literal[
    "logit", "probit", "cloglog", "cauchit", "log", "identity", "sqrt", "inverse", "inverse_squared"
]
OrdinalLinkName: TypeAlias = Literal["logit", "probit", "cloglog"]
Vcov: TypeAlias = Literal["fisher", "observed", "HC0", "HC1", "HC2", "HC3", "CR0", "CR1", "CR2", "CR3"]
Bread: TypeAlias = Literal["fisher", "observed"]
Correlation: TypeAlias = Literal["independence", "exchangeable", "ar1", "unstructured"]
ReplicateMethod: TypeAlias = Literal["jackknife", "brr", "bootstrap", "sdr"]
FirthOption: TypeAlias = Literal["auto", True, False]
Unseen: TypeAlias = Literal["raise", "nan"]
Missing: TypeAlias = Literal["drop", "raise", "impute"]
Shrinkage: TypeAlias = Literal["bootstrap", "heuristic"]
SolverName: TypeAlias = Literal["irls", "lbfgs", "bfgs", "cg", "gd", "sgd"]
Scheme: TypeAlias = Literal["reference", "pairwise", "sequential"]
Adjustment: TypeAlias = Literal["holm", "bonferroni", "single-step"]
SubgroupMeasure: TypeAlias = Literal[
    "odds ratio", "rate ratio", "risk ratio", "risk difference", "mean ratio", "mean difference"
]
PenaltyRule: TypeAlias = Literal["min", "1se"]
Interval: TypeAlias = Literal["wald", "profile"]
Scale: TypeAlias = Literal["response", "link"]
TermTest: TypeAlias = Literal["lr", "wald", "score"]
ResidualKind: TypeAlias = Literal["response", "pearson", "deviance", "quantile"]
Resampling: TypeAlias = Literal["bootstrap", "cv"]
DatasetName: TypeAlias = Literal[
    "birthwt",
    "contraception",
    "credit",
    "endometrial",
    "housing",
    "indo_rct",
    "infert",
    "insurance",
    "menarche",
    "nhanes2",
    "pima",
    "pima_missing",
    "quine",
    "swisslabor",
    "titanic",
    "toenail",
    "womenlf",
]
