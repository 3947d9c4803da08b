"""Fitting a formula with random terms: which options go with them."""

from typing import Any

from glmfit.api.options import Options
from glmfit.families import Binomial, Family, NegativeBinomial
from glmfit.families.power import Poisson
from glmfit.formula.bars import split_at_bar, split_random
from glmfit.formula.frames import is_dask


def has_random_terms(formula: Any, data: Any, options: Options, family: Family | None = None) -> bool:
    """It also refuses the options, family and data that do not go with random terms, or that need them."""
    if not (isinstance(formula, str) and "|" in formula and split_random(split_at_bar(formula)[0])[1]):
        if options.quadrature is not None:
            raise ValueError("quadrature= belongs to random effects, as in 'y ~ x + (1 | site)'. Leave it out.")
        return False
    _check_options(options, data)
    if family is not None:
        _check_family(family)
    return True


def _check_family(family: Family) -> None:
    if type(family) not in (Binomial, Poisson, NegativeBinomial):
        raise ValueError(
            f"Random effects are not available for the {family.name} family: glmfit fits them for binomial, Poisson, "
            "negative binomial and ordinal outcomes. For extra variation, add a random effect for each row; otherwise "
            "use cluster=, with correlation= for GEE."
        )
    if family.link.limits != family.mean_range:
        raise ValueError(
            f"Random effects would take the mean out of its range under the {family.link.name} link. "
            "Use the family's default link, with risk_ratios() or marginal_effects()."
        )


def _check_options(options: Options, data: Any) -> None:
    refusals = {
        "prob_weights=": options.prob_weights is not None,
        "survey=": options.survey is not None,
        "correlation=": options.correlation is not None,
        "cluster=": options.cluster is not None,
        f"vcov={options.vcov!r}": options.vcov not in (None, "observed"),
        "bread=": options.bread is not None,
        f"solver={options.solver!r}": options.solver != "irls",
    }
    for option, is_given in refusals.items():
        if is_given:
            raise ValueError(
                f"{option} is not available with random effects, whose errors come from the observed information of "
                "their likelihood. Leave it out, or use cluster= in place of the random terms."
            )
    if is_dask(data):
        raise NotImplementedError(
            "Random effects need all the rows at once, and glmfit never collects a Dask DataFrame. "
            "Pass the columns that the model uses as a pandas frame, or use cluster= in place of the random terms."
        )
