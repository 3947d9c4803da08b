"""A saved Predictor: how linear predictors become means. Each part goes by a name from a closed list."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.families import FAMILIES, LINKS, Family, Link, NegativeBinomial, Tweedie
from glmfit.inference.class_predictors import (
    CumulativePredictor,
    MatchedPredictor,
    OneVsRestPredictor,
    SoftmaxPredictor,
)
from glmfit.models.predictor import GlmPredictor, Predictor
from glmfit.saving.code import FunctionsError, supplied

_FAMILY_NAMES = {kind: name for name, kind in FAMILIES.items()} | {Tweedie: "tweedie"}
#: Where a custom link's inverse or family's variance is recorded, to recognise it by.
_PROBES = np.array([0.2, 0.7])


def write_response(predictor: Predictor) -> dict[str, Any]:
    if isinstance(predictor, GlmPredictor):
        return {"type": "glm", "family": _write_family(predictor.family), "link": _write_link(predictor.family.link)}
    if isinstance(predictor, SoftmaxPredictor):
        return {"type": "softmax", "has_reference": predictor.has_reference}
    if isinstance(predictor, CumulativePredictor):
        return {"type": "cumulative", "link": _write_link(predictor.link)}
    return {"type": {OneVsRestPredictor: "one_vs_rest", MatchedPredictor: "matched"}[type(predictor)]}


def read_response(fields: Mapping[str, Any], classes: tuple[Any, ...], functions: Mapping[str, Any]) -> Predictor:
    def link() -> Link:
        return _read_link(fields["link"], functions)

    makers: dict[str, Callable[[], Predictor]] = {
        "glm": lambda: GlmPredictor(_read_family(fields["family"], functions).with_link(link())),
        "softmax": lambda: SoftmaxPredictor(classes, bool(fields["has_reference"])),
        "cumulative": lambda: CumulativePredictor(classes, link()),
        "one_vs_rest": lambda: OneVsRestPredictor(classes),
        "matched": MatchedPredictor,
    }
    return makers[fields["type"]]()


def _write_link(link: Link) -> dict[str, Any]:
    ours = LINKS.get(link.name)
    return {"name": link.name} if type(link) is type(ours) and vars(link) == vars(ours) else _write_own(link)


def _read_link(fields: Mapping[str, Any], functions: Mapping[str, Any]) -> Link:
    return LINKS[fields["name"]] if "name" in fields else _recognised(_own(fields, Link, functions), fields)


def _write_family(family: Family) -> dict[str, Any]:
    fields: dict[str, Any] = (
        {"name": _FAMILY_NAMES[type(family)]} if type(family) in _FAMILY_NAMES else _write_own(family)
    )
    if isinstance(family, NegativeBinomial):
        fields |= {"theta": family.theta, "theta_estimated": family.estimates_theta}
    return fields | {"power": family.power} if isinstance(family, Tweedie) else fields


def _read_family(fields: Mapping[str, Any], functions: Mapping[str, Any]) -> Family:
    family: Family
    if "supplied" in fields:
        family = _own(fields, Family, functions)
    elif fields["name"] == "negative_binomial":
        family = NegativeBinomial(None if fields["theta_estimated"] else fields["theta"])
    else:
        family = Tweedie(fields["power"]) if fields["name"] == "tweedie" else FAMILIES[fields["name"]]()
    if isinstance(family, NegativeBinomial):
        family = family.with_theta(fields["theta"])
    return _recognised(family, fields) if "supplied" in fields else family


def _probe(part: Link | Family) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(part.inverse(_PROBES) if isinstance(part, Link) else part.variance(_PROBES))


def _write_own(part: Link | Family) -> dict[str, Any]:
    return {"supplied": type(part).__name__, "probe": _probe(part).tolist()}


def _own(fields: Mapping[str, Any], base: type, functions: Mapping[str, Any]) -> Any:
    name, what = fields["supplied"], f"a {base.__name__.lower()}"
    found = supplied(functions, name, what)
    found = found() if isinstance(found, type) and issubclass(found, base) else found
    if not isinstance(found, base):
        raise FunctionsError(f"functions[{name!r}] must be {what}, or its class, but is a {type(found).__name__}.")
    return found


def _recognised(part: Any, fields: Mapping[str, Any]) -> Any:
    if not np.allclose(_probe(part), fields["probe"], rtol=1e-10, atol=0, equal_nan=True):
        raise FunctionsError(
            f"functions[{fields['supplied']!r}] gives other values than it did in the fit. Pass one that was made "
            "with the same arguments."
        )
    return part
