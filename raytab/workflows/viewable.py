"""What lets a result be looked at in a notebook or a shell. The work is done in `raytab.report`, on first use."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from raytab.support.settings import Record

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Viewable(Record):
    """A result with a short text, a view in HTML, tables and figures."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the result's figures as tidy DataFrames, by name. They hold no cell values."""
        return self._view().tables()

    def figures(self) -> dict[str, "Figure"]:
        """Return the report's plots as Matplotlib figures, by name."""
        return self._view().figures()

    def __repr__(self) -> str:
        return self._view().text()

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return self._view().html()

    def _view(self) -> Any:
        from raytab.report.views import view_of

        return view_of(self)
