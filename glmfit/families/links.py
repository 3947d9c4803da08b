"""Link functions, written in the linear predictor η so that both tails keep their digits."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import scipy

from glmfit.arrays import Array

# exp() overflows just above this.
LARGEST_EXPONENT = 700.0
# Beyond this |η|, the normal density over its tail area is taken as |η|. At this point that approximation and the
# direct formula are both right to 8 digits; further out, the direct one loses more.
_NORMAL_TAIL = 1e4
# A central difference is most exact at a relative step near the cube root of the machine epsilon.
_RELATIVE_STEP = 1e-5
# Arguments nearer to 0 take the step of this one, as a step in proportion to them would vanish.
_SMALLEST_SCALE = 1e-2


def derivative(function: Callable[[Array], Array], at: Array) -> Array:
    """A central difference, for what a custom link or family leaves out."""
    step = _RELATIVE_STEP * np.maximum(np.abs(at), _SMALLEST_SCALE)
    return (function(at + step) - function(at - step)) / (2 * step)


class Link(ABC):
    """Maps the mean μ to the linear predictor η. A custom link defines `apply`, `inverse` and `slope`.

    The other methods have defaults that follow from those three. The examples assume `import numpy as np`.

    Attributes:
        name: What tables call the link.
        limits: The means that η = −∞ and η = +∞ stand for, if any. An outcome equal to one of them can be separated.

    Example:
        >>> class LogLog(glmfit.Link):
        ...     name, limits = "loglog", (0.0, 1.0)
        ...
        ...     def apply(self, mu):
        ...         return -np.log(-np.log(mu))
        ...
        ...     def inverse(self, eta):
        ...         return np.exp(-np.exp(-eta))
        ...
        ...     def slope(self, eta):
        ...         return np.exp(-eta - np.exp(-eta))
        >>> glmfit.glm("low ~ lwt", glmfit.datasets.load("birthwt"), "binomial", LogLog()).family
        <binomial family, loglog link>
    """

    name = "custom"
    limits: tuple[float, float] | None = None

    @abstractmethod
    def apply(self, mu: Array) -> Array:
        """The link function g.

        Args:
            mu: The mean μ of each row.

        Returns:
            η = g(μ).

        Example:
            >>> glmfit.families.LINKS["logit"].apply(np.array([0.5]))
            array([0.])
        """

    @abstractmethod
    def inverse(self, eta: Array) -> Array:
        """The inverse of the link function.

        Args:
            eta: The linear predictor η of each row.

        Returns:
            μ = g⁻¹(η).

        Example:
            >>> glmfit.families.LINKS["logit"].inverse(np.zeros(1))
            array([0.5])
        """

    @abstractmethod
    def slope(self, eta: Array) -> Array:
        """The derivative of the inverse.

        Args:
            eta: The linear predictor η of each row.

        Returns:
            dμ/dη.

        Example:
            >>> glmfit.families.LINKS["logit"].slope(np.zeros(1))
            array([0.25])
        """

    def relative_curvature(self, eta: Array) -> Array:
        """How the slope changes; by default a central difference.

        Args:
            eta: The linear predictor η of each row.

        Returns:
            The second derivative of μ in η, divided by the first.

        Example:
            >>> glmfit.families.LINKS["logit"].relative_curvature(np.ones(1)).round(3)
            array([-0.462])
        """
        return derivative(self.slope, eta) / self.slope(eta)

    def curve(self, eta: Array) -> tuple[Array, Array]:
        """`inverse` and `slope` at once, as they often share their work.

        Args:
            eta: The linear predictor η of each row.

        Returns:
            μ and dμ/dη.

        Example:
            >>> glmfit.families.LINKS["logit"].curve(np.zeros(1))
            (array([0.5]), array([0.25]))
        """
        return self.inverse(eta), self.slope(eta)

    def logs(self, eta: Array) -> tuple[Array, Array, Array]:
        """The logarithms that the binomial family needs, for a mean that is a probability and rises with η.

        Args:
            eta: The linear predictor η of each row.

        Returns:
            log μ, log(1 − μ) and log dμ/dη.

        Example:
            >>> glmfit.families.LINKS["logit"].logs(np.array([-800.0]))[0]
            array([-800.])
        """
        mu, slope = self.curve(eta)
        return np.log(mu), np.log1p(-mu), np.log(slope)

    def rates(self, eta: Array, logs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        """How fast log μ rises and log(1 − μ) falls with η, which give the binomial score and weight.

        Args:
            eta: The linear predictor η of each row.
            logs: What `logs(eta)` returned.

        Returns:
            dμ/dη divided by μ, and divided by 1 − μ.

        Example:
            >>> link = glmfit.families.LINKS["logit"]
            >>> link.rates(np.zeros(1), link.logs(np.zeros(1)))
            (array([0.5]), array([0.5]))
        """
        return np.exp(logs[2] - logs[0]), np.exp(logs[2] - logs[1])

    def __repr__(self) -> str:
        return f"<{self.name} link>"


class Logit(Link):
    name, limits = "logit", (0.0, 1.0)

    def apply(self, mu: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(mu / (1 - mu))

    def inverse(self, eta: Array) -> Array:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-eta))

    def slope(self, eta: Array) -> Array:
        return self.curve(eta)[1]

    def relative_curvature(self, eta: Array) -> Array:
        return np.tanh(-0.5 * eta)

    def curve(self, eta: Array) -> tuple[Array, Array]:
        odds_against = np.exp(np.minimum(-eta, LARGEST_EXPONENT))
        mu = 1 / (1 + odds_against)
        return mu, odds_against * mu * mu

    def logs(self, eta: Array) -> tuple[Array, Array, Array]:
        shared = np.log1p(np.exp(-np.abs(eta)))
        lower, upper = np.minimum(eta, 0) - shared, np.minimum(-eta, 0) - shared
        return lower, upper, lower + upper


class Probit(Link):
    name, limits = "probit", (0.0, 1.0)

    def apply(self, mu: Array) -> Array:
        return scipy.special.ndtri(mu)

    def inverse(self, eta: Array) -> Array:
        return scipy.special.ndtr(eta)

    def slope(self, eta: Array) -> Array:
        return np.exp(-0.5 * eta * eta) / np.sqrt(2 * np.pi)

    def relative_curvature(self, eta: Array) -> Array:
        return -eta

    def logs(self, eta: Array) -> tuple[Array, Array, Array]:
        small = scipy.special.log_ndtr(-np.abs(eta))
        large = np.log1p(-np.exp(small))
        below = eta < 0
        return np.where(below, small, large), np.where(below, large, small), -0.5 * (eta * eta + np.log(2 * np.pi))

    def rates(self, eta: Array, logs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        # Far out, the logarithms are too large to subtract, and the smaller tail's rate is |η| itself.
        rise, fall = super().rates(eta, logs)
        np.copyto(rise, -eta, where=eta < -_NORMAL_TAIL)
        np.copyto(fall, eta, where=eta > _NORMAL_TAIL)
        return rise, fall


class Cloglog(Link):
    name, limits = "cloglog", (0.0, 1.0)

    def apply(self, mu: Array) -> Array:
        return np.log(-np.log1p(-mu))

    def inverse(self, eta: Array) -> Array:
        return -np.expm1(-self._hazard(eta))

    def slope(self, eta: Array) -> Array:
        return np.exp(eta - self._hazard(eta))

    def relative_curvature(self, eta: Array) -> Array:
        return 1 - self._hazard(eta)

    def logs(self, eta: Array) -> tuple[Array, Array, Array]:
        hazard = self._hazard(eta)
        # log μ has one accurate formula for η < 0 and one for η ≥ 0. Both are computed for all rows, so the hazard is
        # clipped at 1 (η = 0) to keep the unused one finite.
        small = eta + np.log(scipy.special.exprel(-np.minimum(hazard, 1)))
        large = np.log1p(-np.exp(-np.maximum(hazard, 1)))
        return np.where(eta < 0, small, large), -hazard, eta - hazard

    def rates(self, eta: Array, logs: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        # The second rate is the hazard itself, which a difference of two large logarithms would lose in rounding.
        return np.exp(logs[2] - logs[0]), -logs[1]

    @staticmethod
    def _hazard(eta: Array) -> Array:
        return np.exp(np.minimum(eta, LARGEST_EXPONENT))


class Cauchit(Link):
    name, limits = "cauchit", (0.0, 1.0)

    def apply(self, mu: Array) -> Array:
        return np.tan(np.pi * (mu - 0.5))

    def inverse(self, eta: Array) -> Array:
        return np.arctan2(1, -eta) / np.pi

    def slope(self, eta: Array) -> Array:
        return 1 / (np.pi * (1 + eta * eta))

    def relative_curvature(self, eta: Array) -> Array:
        return -2 * eta / (1 + eta * eta)

    def logs(self, eta: Array) -> tuple[Array, Array, Array]:
        return np.log(self.inverse(eta)), np.log(self.inverse(-eta)), np.log(self.slope(eta))


class Log(Link):
    name, limits = "log", (0.0, np.inf)

    def apply(self, mu: Array) -> Array:
        return np.log(mu)

    def inverse(self, eta: Array) -> Array:
        return np.exp(eta)

    def slope(self, eta: Array) -> Array:
        return np.exp(eta)

    def relative_curvature(self, eta: Array) -> Array:
        return np.ones_like(eta)

    def logs(self, eta: Array) -> tuple[Array, Array, Array]:
        return eta, np.log(-np.expm1(eta)), eta


class Power(Link):
    """η = μ ** exponent."""

    def __init__(self, name: str, exponent: float) -> None:
        self.name, self.exponent = name, exponent

    def apply(self, mu: Array) -> Array:
        return mu**self.exponent

    def inverse(self, eta: Array) -> Array:
        mu = eta ** (1 / self.exponent)
        # Squaring would let a negative η pass for a valid mean.
        return np.where(eta < 0, np.nan, mu) if self.exponent == 0.5 else mu

    def slope(self, eta: Array) -> Array:
        return eta ** (1 / self.exponent - 1) / self.exponent

    def relative_curvature(self, eta: Array) -> Array:
        return np.zeros_like(eta) if self.exponent == 1 else (1 / self.exponent - 1) / eta


LINKS: dict[str, Link] = {
    link.name: link
    for link in (
        Logit(),
        Probit(),
        Cloglog(),
        Cauchit(),
        Log(),
        Power("identity", 1),
        Power("sqrt", 0.5),
        Power("inverse", -1),
        Power("inverse_squared", -2),
    )
}
