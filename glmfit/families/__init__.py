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

# What other packages call a family, where the nearest spelling would point to the wrong one.
_WRITTEN_AS = (
    dict.fromkeys(("nbinom", "nbinom2", "nb", "nb2", "negbin", "nbreg", "negbinomial"), "family='negative_binomial'")
    | dict.fromkeys(("normal", "linear", "ols"), "family='gaussian'")
    | dict.fromkeys(("logit", "logistic", "bernoulli"), "family='binomial'")
    | {
        "probit": "family='binomial', link='probit'",
        "tweedie": "family=glmfit.Tweedie(1.5), with the power of your choice",
        "multinomial": "glmfit.multinomial(formula, data)",
        "ordinal": "glmfit.ordinal(formula, data)",
    }
)


def resolve_family(family: str | Family, link: LinkName | Link | None = None) -> Family:
    """The family that a user's `family=` and `link=` stand for."""
    if not isinstance(family, Family):
        if remedy := _WRITTEN_AS.get(str(family).casefold()):
            raise ValueError(f"family={family!r} is not a name that glmfit uses. Write {remedy}.")
        choose("family", family, FAMILIES)
        family = FAMILIES[family]()
    return family if link is None else family.with_link(link)


__all__ = ["FAMILIES", "LINKS", "Binomial", "Family", "Link", "NegativeBinomial", "Tweedie", "resolve_family"]
