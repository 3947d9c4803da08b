"""What the reader of a pooled fit is told: each imputation's cautions, once."""

from collections.abc import Sequence
from dataclasses import replace

from glmfit.errors import Held, SeparationWarning
from glmfit.inference.model import Model
from glmfit.inference.pooling import warn_once, without_numbers


def with_pooled_cautions(model: Model, imputations: Sequence[Model], held: Held, prefix: str = "") -> Model:
    """`imputations` have their own cautions, and `held` has the warnings of their fits, with this prefix."""
    count, categories = len(imputations), {message.removeprefix(prefix): category for message, category in held}
    alike: dict[tuple[str, ...], list[str]] = {}
    for text in (text for one in imputations for text in one.wording.cautions):
        key = () if categories[text] is SeparationWarning else without_numbers(text)
        alike.setdefault(key, []).append(text)
    separation = next((one.separation for one in imputations if one.separation), model.separation)
    cautions: Held = []
    for key, (text, *others) in alike.items():
        where = f"{1 + len(others)} of the {count} imputations"
        if not key and model.is_firth:
            flic = " The intercept is then re-estimated (FLIC)." if model.estimation.is_recentred else ""
            message = (
                f"{separation} There is separation in {where}, and all are fitted by {model.kind.firth_name}.{flic} "
                "Pooled intervals are Wald's, which are rough for such a term."
            )
        else:
            message = text if 1 + len(others) >= count else f"In {where}: {text}"
        cautions.append((message, categories[text]))
    own = {text for texts in alike.values() for text in texts}
    warn_once([pair for pair in held if pair[0].removeprefix(prefix) not in own])
    warn_once([(prefix + message, category) for message, category in cautions])
    wording = replace(model.wording, cautions=tuple(message for message, _ in cautions))
    return replace(model, wording=wording, separation=separation, imputations=tuple(imputations))
