"""What the reader of any table or curve from a model must be told."""

import numpy as np

from glmfit.inference import statistics
from glmfit.inference.intercept import sampling_shift
from glmfit.inference.model import Model


def cautions(model: Model, on_new_rows: bool = False) -> tuple[str, ...]:
    """Those of the fit, and overdispersion. That costs one pass over counts, which is remembered and saved."""
    # A correction for sampling adds the last caution, which warns against the fit's own rows.
    own = model.cautions[:-1] if on_new_rows and sampling_shift(model) else model.cautions
    return (*own, *overdispersion(model))


def dispersion_ratio(model: Model) -> float | None:
    """Pearson's χ² over its degrees of freedom, for counts whose errors rest on its being 1."""
    family, df = model.family, statistics.df_resid(model)
    if family is None or model.errors.is_robust or df < 1 or not model.converged:
        return None
    if model.kind == "elastic_net" or (model.training is None and "pearson_chi2" not in model.memo):
        return None
    if family.name == "Poisson" or (family.name == "binomial" and model.spec.outcome.kind != "event"):
        return statistics.statistic(model, "pearson_chi2") / df
    return None


def overdispersion(model: Model) -> list[str]:
    """A caution for counts whose Pearson χ² is well past, and surely past, its degrees of freedom."""
    ratio = dispersion_ratio(model)
    if ratio is None or model.family is None or ratio < max(1.5, 1 + 4 * np.sqrt(2 / statistics.df_resid(model))):
        return []
    other = "'quasipoisson' or 'negative_binomial'" if model.family.name == "Poisson" else "'quasibinomial'"
    return [
        f"Overdispersion: the Pearson chi2 is {ratio:.1f} times its degrees of freedom, so these standard errors are "
        f"too small. Use family={other}, or vcov='HC1'."
    ]
