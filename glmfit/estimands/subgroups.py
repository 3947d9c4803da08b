"""An arm's effect in each level of another variable, and the test that those effects are equal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmfit.design.threads import numerical
from glmfit.errors import choose
from glmfit.estimands.contrasts import contrast, joint_test
from glmfit.estimands.effects import marginal_effects
from glmfit.estimands.estimates import Estimates
from glmfit.estimands.increments import Increments
from glmfit.estimands.interval_method import choose_method
from glmfit.estimands.ratios import ratios
from glmfit.estimands.risk_ratios import risk_ratios
from glmfit.estimands.variables import crossed_with, levels_of
from glmfit.families import LINKS
from glmfit.hypotheses.distributions import test_frame
from glmfit.inference.model import Model
from glmfit.models.glm.problem import predicts_risks
from glmfit.models.kind import Ability

MEASURES = ("risk ratio", "risk difference", "mean ratio", "mean difference")


@dataclass(frozen=True, eq=False)
class Subgroups:
    """Of one variable; or with the name None, the overall effect."""

    name: str | None
    model: Model
    levels: list[Any]
    estimates: Estimates
    p_interaction: float


def _averaged_measures(model: Model) -> Sequence[str]:
    if model.family is None or not model.can(Ability.MEANS):
        return ()
    return MEASURES[:2] if predicts_risks(model.spec, model.family) else MEASURES[2:]


def read_measure(model: Model, measure: str | None) -> str:
    """The model's own ratio, or one of those that come from averaged predictions."""
    own = model.wording.ratio
    known = list(dict.fromkeys([*filter(None, [own]), *_averaged_measures(model)]))
    if not known:
        raise ValueError(f"This model ({model.wording.title}) has no measure for subgroups. Use marginal_effects().")
    choose("measure", measure, (None, *known))
    return measure or own or known[-1]


@numerical
def subgroup_effects(model: Model, arm: str, name: str | None, measure: str, level: float) -> Subgroups:
    """The model has the interaction of the arm with that variable."""
    by = [] if name is None else [name]
    if measure == model.wording.ratio:
        if others := [other for other in crossed_with(model.spec, arm) if other != name]:
            averaged = _averaged_measures(model)
            instead = f", or choose measure={averaged[-1]!r}" if averaged else ""
            raise ValueError(
                f"{arm} already interacts with {others[0]}, so it has no one {measure} in a subgroup. Remove that "
                f"interaction{instead}."
            )
        strata = {name: levels_of(model.typical_rows_for("subgroups()"), name) for name in by}
        found = ratios(model, [arm], Increments({}, {}), strata, level, choose_method(model, None)).estimates
        found = replace(found, scale=LINKS["log"])
    elif measure.endswith("ratio"):
        found = risk_ratios(model, arm, None, by or None, None, level).estimates
    else:
        found = marginal_effects(model, arm, None, by or None, None, level, True)[0]
    if name is None:
        return Subgroups(None, model, [None], found, np.nan)
    levels = list(list(found.keys.values())[-1])
    known, p_value = np.flatnonzero(~np.isnan(found.errors)), np.nan
    if len(known) > 1:
        units = np.eye(len(levels))[known]
        p_value = test_frame({}, [joint_test(contrast(found, units[1:] - units[0], None))])["p_value"].item()
    return Subgroups(name, model, levels, found, p_value)
