"""Which estimator gives a fit its errors."""

from collections.abc import Callable

from glmfit.covariance.bias_reduced import bias_reduced, by_default
from glmfit.covariance.cluster import clustered
from glmfit.covariance.covariance import CLUSTER_KINDS, Covariance, FittedPoint
from glmfit.covariance.fisher import from_information
from glmfit.covariance.robust import robust
from glmfit.covariance.survey import linearised
from glmfit.covariance.weighted import for_sampling_weights
from glmfit.formula.sampling import SamplingDesign

#: By the kind that a Covariance records, but for "cluster", which records the kind that it chose.
ESTIMATORS: dict[str, Callable[[FittedPoint, str], Covariance]] = {
    "fisher": from_information,
    "observed": from_information,
    **dict.fromkeys(("HC0", "HC1", "HC2", "HC3"), robust),
    "sampling": for_sampling_weights,
    **dict.fromkeys(("CR0", "CR1"), clustered),
    **dict.fromkeys(("CR2", "CR3"), bias_reduced),
    "cluster": by_default,
    "survey": linearised,
}
#: The kinds that `vcov=` can name.
KINDS = ("fisher", "observed", "HC0", "HC1", "HC2", "HC3", *CLUSTER_KINDS)


def kind_for(sampling: SamplingDesign, asked: str | None = None, usual: str = "fisher") -> str:
    """`usual` is the model's own choice for independent, unweighted rows."""
    if sampling.survey is not None:
        return "survey"
    if sampling.clusters:
        if asked is not None:
            return "CR1" if asked == "HC1" else asked
        return "cluster" if len(sampling.clusters) == 1 and not sampling.is_weighted else "CR1"
    return asked or ("sampling" if sampling.is_weighted else usual)


def covariance_at(point: FittedPoint, kind: str) -> Covariance:
    return ESTIMATORS[kind](point, kind)
