"""The models behind a table of subgroups."""

from typing import TYPE_CHECKING, Any

from glmfit.api.call import Call
from glmfit.deferred import Deferred
from glmfit.errors import DataError
from glmfit.estimands.arms import Arms, require_one_outcome
from glmfit.estimands.subgroups import read_measure, subgroup_effects
from glmfit.estimands.variables import listed
from glmfit.formula.bars import with_terms
from glmfit.formula.columns import Numbers, as_labels
from glmfit.formula.frames import as_frame, is_imputed
from glmfit.formula.quoting import quote
from glmfit.formula.spec import Spec
from glmfit.inference.model import Model
from glmfit.progress import progress
from glmfit.report.numbers import check_digits
from glmfit.report.table import Table
from glmfit.report.trial import subgroup_table

if TYPE_CHECKING:
    from glmfit.api import imputed
else:
    imputed = Deferred("glmfit.api.imputed")

# A column with more values than this is no set of subgroups; nor is a number with more than this.
_MOST_LEVELS, _MOST_NUMBERS = 60, 10


def subgroups_of(
    model: Model,
    call: Call | None,
    arm: Any,
    variables: Any,
    measure: str | None,
    level: float,
    labels: Any,
    digits: int | None,
) -> Table:
    task = "subgroups()"
    check_digits(digits)
    model.require_inference(task)
    require_one_outcome(model, task)
    arms, names, measure = Arms.of(model, arm, "arm="), listed(variables), read_measure(model, measure)
    if len(arms.levels) > 2:
        raise ValueError(f"{task} compares two arms, and {arm} has {len(arms.levels)}. Fit two of them at a time.")
    if not names or arm in names or len(set(names)) < len(names):
        raise ValueError("variables= names one or more columns, each once, and not the arm.")
    if call is None:
        raise DataError(f"{task} needs the frame of the fit, which a saved, pickled or corrected fit lacks. Refit it.")
    overall = subgroup_effects(model, arm, None, measure, level)
    call.require_unchanged(model, task)
    parts, data = [], call.arguments["data"]
    for name in progress(names, "Subgroups"):
        added = f"{model.spec.factors[arms.factor].expression.code} * {_code(model.spec, call, name)}"
        crossed = call.again(with_terms(model.spec.formula, added))
        if is_imputed(data):
            crossed = imputed.for_subgroups(crossed, data, arm, name)
        parts.append(subgroup_effects(crossed, arm, name, measure, level))
    return subgroup_table(overall, parts, arms, measure, labels, digits)


def _code(spec: Spec, call: Call, name: str) -> str:
    """The variable as a factor of the formula."""
    own = [factor for factor in spec.factors if factor.label == name]
    if own and own[0].levels:
        return own[0].expression.code
    frame = as_frame(data[0] if is_imputed(data := call.arguments["data"]) else data)
    if name not in frame:
        raise frame.no_column(name)
    chunks = frame.read([name], {})
    values = set().union(*chunks.collect(lambda rows: as_labels(rows[name]).used()[: _MOST_LEVELS + 1]))
    is_number = chunks.every(lambda rows: isinstance(rows[name], Numbers))
    if own and 2 < len(values) <= _MOST_NUMBERS:
        raise ValueError(f"{name} is a straight line in the model. Refit with C({quote(name)}) to make it subgroups.")
    if len(values) > (_MOST_NUMBERS if is_number else _MOST_LEVELS):
        raise ValueError(
            f"{name} has too many values to make subgroups. Add a column of its groups to the "
            f"frame, such as data[{name!r}] > 65 or one from pd.cut, and name that."
        )
    return own[0].expression.code if own else f"C({quote(name)})"
