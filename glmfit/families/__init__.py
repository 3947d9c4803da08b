"""Links and families: pure functions of the linear predictor."""

from glmfit.errors import choose
from glmfit.families.binomial import Binomial, QuasiBinomial
from glmfit.families.family import Family
from glmfit.families.links import LINKS, Link
from glmfit.families.negative_binomial import NegativeBinomial
from glmfit.families.power import Gamma, Gaussian, InverseGaussian, Poisson, QuasiPoisson, Tweedie
from glmfit.typing import LinkName

FAMILIES: dict[str, type[Family]] = {
    "binomial": Binomial,
    "quasibinomial": QuasiBinomial,
    "poisson": Poisson,
    "quasipoisson": QuasiPoisson,
    "negative_binomial": NegativeBinomial,
    "gaussian": Gaussian,
    "gamma": Gamma,
    "inverse_gaussian": InverseGaussian,
}


def resolve_family(family: str | Family, link: LinkName | Link | None = None) -> Family:
    """The family that a user's `family=` and `link=` stand for."""
    if not isinstance(family, Family):
        choose("family", family, FAMILIES)
        family = FAMILIES[family]()
    return family if link is None else family.with_link(link)


__all__ = ["FAMILIES", "LINKS", "Binomial", "Family", "Link", "NegativeBinomial", "Tweedie", "resolve_family"]
