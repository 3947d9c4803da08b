"""Table: unrounded numbers, and the way to show them."""

from collections.abc import Callable
from functools import cached_property

import pandas as pd

from glmfit.report.sheet import Sheet, to_html, to_text


class Table:
    """Prints as text, shows as HTML in a notebook, and exports."""

    def __init__(self, frame: pd.DataFrame, layout: Callable[[], Sheet]) -> None:
        self._frame, self._layout = frame, layout

    @cached_property
    def _sheet(self) -> Sheet:
        return self._layout()

    def to_frame(self) -> pd.DataFrame:
        """The unrounded numbers, with a plain index."""
        return self._frame.copy()

    def to_html(self) -> str:
        """An HTML fragment."""
        return to_html(self._sheet)

    def __repr__(self) -> str:
        return to_text(self._sheet)

    _repr_html_ = to_html
