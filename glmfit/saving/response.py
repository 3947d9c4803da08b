"""A saved Predictor: how linear predictors become means. Each part goes by a name from a closed list."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.families import FAMILIES, LINKS, Family, Link, NegativeBinomial, Tweedie
from glmfit.models.kind import ModelKind
from glmfit.models.predictor import Predictor
from glmfit.saving.code import FunctionsError, supplied

_FAMILY_NAMES = {kind: name for name, kind in FAMILIES.items()} | {Tweedie: "tweedie"}
#: Where a custom link's inverse or family's variance is recorded, to recognise it by.
_PROBES = np.array([0.2, 0.7])
# Another platform's log or exp may differ in the last digits.
_ROUNDING = 1e-10


# Any other field of a predictor is saved as the plain value that it is.
_KNOWN_FIELDS = ("outcomes", "family", "link", "has_reference")


def write_response(predictor: Predictor) -> dict[str, Any]:
    """Its name, and those of its fields that the outcome does not give."""
    saved: dict[str, Any] = {"type": predictor.name}
    parts = vars(predictor)
    if "family" in parts:
        saved |= {"family": _write_family(parts["family"]), "link": _write_link(parts["family"].link)}
    if "link" in parts:
        saved["link"] = _write_link(parts["link"])
    if "has_reference" in parts:
        saved["has_reference"] = parts["has_reference"]
    described: Any = predictor
    others = {part.name: parts[part.name] for part in dataclasses.fields(described) if part.name not in _KNOWN_FIELDS}
    return saved | {"others": others} if others else saved


def read_response(
    saved: Mapping[str, Any], kind: ModelKind, classes: tuple[Any, ...], functions: Mapping[str, Any]
) -> Predictor:
    readers: dict[str, Callable[[], Any]] = {
        "outcomes": lambda: classes,
        "family": lambda: _read_family(saved["family"], functions).with_link(_read_link(saved["link"], functions)),
        "link": lambda: _read_link(saved["link"], functions),
        "has_reference": lambda: saved["has_reference"],
    }
    predictor: Any = {predictor.name: predictor for predictor in kind.predictors}[saved["type"]]
    known = {part.name: readers[part.name]() for part in dataclasses.fields(predictor) if part.name in _KNOWN_FIELDS}
    return predictor(**known, **saved.get("others", {}))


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
    if not np.allclose(_probe(part), fields["probe"], rtol=_ROUNDING, atol=0, equal_nan=True):
        raise FunctionsError(
            f"functions[{fields['supplied']!r}] gives other values than it did in the fit. Pass one that was made "
            "with the same arguments."
        )
    return part
