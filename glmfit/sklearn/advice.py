"""scikit-learn's users expect a penalty, so an unpenalised fit that needed one says how to ask for it."""

from collections.abc import Callable

from glmfit.api.fit import Fit
from glmfit.errors import DataError, SeparationWarning, holding_warnings, warn

_ADVICE = "For a penalised fit, pass alpha=, as in alpha=0.01 with l1_ratio=0 for a ridge, or alpha=None to choose it."
# How the refusals of a model that is too wide read, and the warning of columns that the rows cannot tell apart.
_TOO_WIDE, _ALIASED = ("and a model can have", "columns make more than"), "Aliased"


def suggesting_alpha(fit: Callable[[], Fit]) -> Fit:
    """The fit, with the advice added to what it says of separation, or of more columns than it can take."""
    is_wide = False
    try:
        with holding_warnings() as held:
            result = fit()
        is_wide = result._model.spec.width > result._model.sample.used
        return result
    except DataError as error:
        if any(words in str(error) for words in _TOO_WIDE):
            raise DataError(f"{error} {_ADVICE}") from None
        raise
    finally:
        for message, category in held:
            needs_penalty = category is SeparationWarning or (is_wide and message.startswith(_ALIASED))
            warn(f"{message} {_ADVICE}" if needs_penalty else message, category)
