"""The columns behind the options that give a value for each row."""

from collections.abc import Mapping
from typing import Any

from glmfit.formula.completed import require_observed
from glmfit.formula.frames import Frame, named_or_given
from glmfit.formula.sampling import with_crossings
from glmfit.formula.subset import require_column
from glmfit.formula.survey_sample import SurveySample


def read_options(
    per_row: Mapping[str, Any], frame: Frame
) -> tuple[dict[str, str], dict[str, Any], SurveySample | None]:
    """The column that plays each role, the values that were passed in place of a column's name, and any survey."""
    require_column(frame, per_row.get("subset"))
    surveyed = None if per_row.get("survey") is None else SurveySample.read(per_row["survey"], frame)
    if surveyed is not None:
        per_row = {**per_row, **surveyed.per_row()}
    roles, given = named_or_given(with_crossings(per_row, frame))
    if frame.mosaic is not None:
        require_observed(frame, roles, {} if surveyed is None else surveyed.named_parts)
    return roles, given, surveyed
