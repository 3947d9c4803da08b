"""The table of absorbed effects."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmfit.inference.model import Model
from glmfit.report import numbers
from glmfit.report.labels import DisplayNames
from glmfit.report.level_tables import level_table
from glmfit.report.sheet import Sheet
from glmfit.report.table import Table

_DECIMALS = 3
_NOTES = (
    "On the scale of the linear predictor. Only a row's sum of effects is determined: the first factor carries the "
    "constant, and the first level of each other is 0.",
    "A level that was set aside has an infinite effect, or none.",
)


def fixed_effects(model: Model, labels: Any, digits: int | None) -> Table:
    if (absorbed := model.spec.absorbed) is None:
        raise ValueError("fixed_effects() needs absorbed effects, as in 'y ~ x | firm'. This model has params alone.")
    numbers.check_digits(digits)
    model.require_single("fixed_effects()")
    levels, words = absorbed.known_levels(), DisplayNames.read(labels, [model.spec], absorbed.names)
    frame = pd.DataFrame(
        {
            "group": np.repeat(absorbed.names, np.diff(levels.starts)),
            "level": pd.Series([label for factor in levels.factors for label in factor.labels()], dtype=object),
            "estimate": levels.reported(),
        }
    )
    return level_table(frame, ["group"], partial(_sheet, words, digits))


def _sheet(words: DisplayNames, digits: int | None, frame: pd.DataFrame, *notes: str) -> Sheet:
    decimals = _DECIMALS if digits is None else digits
    rows = [
        [words.variable(group), words.level(group, level), numbers.fixed(value, decimals) or "n/a"]
        for group, level, value in frame.to_numpy()
    ]
    return Sheet("Absorbed effects", ["group", "level", "effect"], rows, labels=2, notes=(*notes, *_NOTES))
