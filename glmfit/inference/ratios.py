"""Exponentiated coefficients: odds, risk and rate ratios."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from glmfit.families import LINKS
from glmfit.formula.spec import Spec
from glmfit.formula.terms import Term
from glmfit.inference.coefficients import Method, coefficient_frame
from glmfit.inference.estimates import transformed
from glmfit.inference.model import Model, as_mapping
from glmfit.inference.variables import names_of


@dataclass(frozen=True, eq=False)
class Ratios:
    frame: pd.DataFrame
    #: The coefficient behind each row, and the number of units that its ratio is for.
    chosen: list[int]
    units: list[float]
    #: Where the ratios of terms in interactions hold.
    conditions: list[str]


def ratios(model: Model, variable: Any, per: Any, level: float, method: Method) -> Ratios:
    spec = model.spec
    names = names_of(spec, variable, "variable", spec.variables)
    terms = [term for term in (spec.terms_with(spec.factors_with(names)) if names else spec.terms) if term.factors]
    if isinstance(per, Real) and len(names) == 1:
        per = {names[0]: per}
    scales = _scales(spec, {} if per is None else as_mapping(per, "per", "{'age': 10}"))
    by_column = {j: float(np.prod([scales.get(i, 1.0) for i in term.factors])) for term in terms for j in term.columns}
    chosen = [j for j, column in enumerate(model.naming.columns) if column in by_column]
    units = np.array([by_column[model.naming.columns[j]] for j in chosen])
    frame = coefficient_frame(model, chosen, level, method)
    limits = np.sort(frame[["conf_low", "conf_high"]].to_numpy() * units[:, None], axis=1)
    frame = frame.assign(
        estimate=frame["estimate"] * units,
        std_error=frame["std_error"] * abs(units),
        statistic=frame["statistic"] * np.sign(units),
        conf_low=limits[:, 0],
        conf_high=limits[:, 1],
    )
    return Ratios(transformed(frame, LINKS["log"]), chosen, units.tolist(), conditions(spec, terms))


def _scales(spec: Spec, per: Mapping[Any, Any]) -> dict[int, float]:
    """The units for each numeric factor, named as in the formula."""
    numeric = {name: i for i, f in enumerate(spec.factors) if f.levels is None for name in (f.label, f.name)}
    for name, units in per.items():
        if name not in numeric or spec.factors[numeric[name]].width > 1:
            names_of(spec, [name], "per=", spec.variables)
            raise ValueError(f"per= needs a term that is one number, but {name!r} is a factor or is transformed.")
        if not (isinstance(units, Real) and np.isfinite(float(units)) and units != 0):
            raise ValueError(f"per= needs a number of units other than 0 for {name!r}, but got {units!r}.")
    return {numeric[name]: float(units) for name, units in per.items()}


def conditions(spec: Spec, terms: list[Term]) -> list[str]:
    """For each term that is part of an interaction, the values of the other variables at which its ratio holds."""
    crossed = [term for term in spec.terms if len(term.factors) > 1]
    found = []
    for term in terms:
        values: dict[str, None] = {}
        for other in (other for other in crossed if set(other.factors) > set(term.factors)):
            for i, contrast in (pair for part in other.parts for pair in part if pair[0] not in term.factors):
                factor = spec.factors[i]
                if factor.levels is None or contrast is None:
                    values[f"{factor.label} = 0"] = None
                elif contrast.reference is not None:
                    values[f"{factor.label} = {factor.levels[contrast.reference]}"] = None
                elif contrast.matrix is not None:
                    values[f"the average over {factor.label}"] = None
        if values:
            found.append(f"The ratio for {spec.term_label(term)} holds at {' and '.join(values)}.")
    return found
