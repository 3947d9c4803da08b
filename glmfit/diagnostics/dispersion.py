"""Do counts vary more than the Poisson or binomial family allows? How much, and how surely."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from glmfit.arrays import Array, total
from glmfit.design.block import Block
from glmfit.design.gram import QuadraticForm
from glmfit.design.source import MemorySource, Source
from glmfit.design.threads import numerical
from glmfit.families import Binomial
from glmfit.fitting.maximum import Maximum
from glmfit.inference import statistics
from glmfit.inference.model import Model
from glmfit.models.glm.likelihood import GlmLikelihood
from glmfit.models.kind import Ability
from glmfit.models.mixed.likelihood import MixedLikelihood

# A variance this many times the model's makes a 5% test reject 6% of the time.
_HARMFUL = 1.1
# How often counts that follow the model may be flagged.
_FALSE_ALARMS = 0.01
# Added to each row's variance where it divides, so that one event in a row that expects none proves nothing.
_SPARSE = 0.5
# The score's skewness is taken to be at least this, so that the matching χ² has finite degrees of freedom.
_LEAST_SKEWNESS = 1e-3


class Dispersion(NamedTuple):
    #: Pearson's χ² over its degrees of freedom.
    pearson: float
    #: The larger of that, and the same ratio with each row weighted by its variance, as the standard errors weight it.
    inflation: float
    p_value: float

    @property
    def is_excessive(self) -> bool:
        return self.inflation >= _HARMFUL and self.p_value < _FALSE_ALARMS


def _applies(model: Model) -> bool:
    if (family := model.family) is None or not model.can(Ability.LIKELIHOOD) or model.covariance.is_robust:
        return False
    is_count = family.name == "Poisson" or (family.name == "binomial" and model.spec.outcome.kind != "event")
    return is_count and statistics.df_resid(model) >= 1 and model.estimation.converged


def find_with_dispersion(model: Model, names: Sequence[str]) -> None:
    """Find these statistics, and those that `dispersion` needs, in shared passes where a pass is costly."""
    if _applies(model):
        statistics.find_together(model, [*names, "pearson_chi2"], {"dispersion_p": _score_test})
    else:
        statistics.find_together(model, names, {})


def dispersion(model: Model) -> Dispersion | None:
    """None unless the errors rest on a dispersion of 1. It costs a pass over the rows, and is remembered and saved."""
    if not _applies(model):
        return None
    known, df = model.results.statistics, statistics.df_resid(model)
    if "dispersion_p" not in known and model.maximum is not None:
        known.update(_score_test(model, model.maximum))
    if "dispersion_p" not in known:
        return None
    pearson = statistics.statistic(model, "pearson_chi2") / df
    weighted_ratio, p_value = known["weighted_dispersion"], known["dispersion_p"]
    return Dispersion(pearson, max(pearson, weighted_ratio), p_value)


@numerical
def _score_test(model: Model, maximum: Maximum) -> dict[str, float]:
    """The weighted ratio, and the p-value of Dean's (1992) score test, from a χ² with the score's three moments."""
    likelihood, coef = maximum.fitted_point()
    given, own = likelihood.given_effects(coef)
    assert isinstance(given, GlmLikelihood)
    if isinstance(likelihood, MixedLikelihood):
        # The fixed effects' leverages are left out, which makes the test a little cautious.
        rows: Source[Any] = MemorySource(
            list(zip(given.blocks.collect(lambda block: block), likelihood.leverages(coef)))
        )
    else:
        covariance = QuadraticForm(maximum.solution.information.inverse())
        rows = given.blocks.map(lambda block: (block, given.leverages(own, covariance, block)))
    family = given.family

    def sums(pair: tuple[Block, Array]) -> Array:
        block, hats = pair[0], np.clip(np.nan_to_num(pair[1]), 0, 1)
        mu, size = family.link.inverse(block.predictor(own)), block.precision
        gap, variance, skew = size * (block.y - mu), size * family.variance(mu), family.variance_slope(mu)
        # A single trial cannot vary more than it does, so its share is 0.
        share = np.maximum(1 - 1 / size, 0) if isinstance(family, Binomial) else 1.0
        weight = np.where(share > 0, 1 / (variance + _SPARSE), 0.0)
        score = weight * (gap**2 - skew * gap - variance + hats * variance * share)
        second = 2 * (weight * variance) ** 2 * share * (1 - hats)
        third = 2 * second * weight * (skew**2 + 2 * variance * np.maximum(2 * share - 1, 0))
        return total(np.stack([score, second, third, gap**2, variance * (1 - hats)]), block.frequencies)

    score, second, third, squares, expected = rows.sum(sums)
    if not second > 0:
        return {"weighted_dispersion": 1.0, "dispersion_p": 1.0}
    degrees = 8 * second**3 / max(third, _LEAST_SKEWNESS * second**1.5) ** 2
    chi2 = max(degrees + score * np.sqrt(2 * degrees / second), 0)
    return {"weighted_dispersion": float(squares / expected), "dispersion_p": float(special.chdtrc(degrees, chi2))}
