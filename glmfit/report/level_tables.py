"""Tables with a row for each level of a grouping, which may have thousands."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from glmfit.report.sheet import Sheet
from glmfit.report.table import Table

# On the screen, a longer table shows only this many levels of each effect.
_MOST_SHOWN, _FIRST_LEVELS = 40, 5


def level_table(
    frame: pd.DataFrame, keys: list[str], layout: Callable[..., Sheet], draw: Callable[[Any], Any] | None = None
) -> Table:
    """The `keys` tell the effects apart. `layout` takes some rows and any further notes, and is pickled with them."""
    preview = None
    if len(frame) > _MOST_SHOWN:
        note = f"The first levels of {len(frame):,}; to_frame() has them all."
        preview = partial(layout, frame.groupby(keys).head(_FIRST_LEVELS), note)
    return Table(frame, partial(layout, frame), preview=preview, draw=draw)
