"""What every form provides."""

from abc import ABC, abstractmethod

from raytab.tables.io.cells import Cells
from raytab.tables.table import Kind

POOLED_LABEL = r"(?i)[\W_]*(?:all )?(?:others?|rare|infrequent|misc(?:ellaneous)?)(?:[\W_].*)?"
CLEAR_ROWS = 10  # a form is recognised if the release lacks a detail that so many of its rows would otherwise show


class Form(ABC):
    """One way in which a release is coarser than a real column."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What the values are compared as, such as "months". It holds no cell value."""

    @abstractmethod
    def kind(self, real_kind: Kind) -> Kind:
        """Return the kind that a column has in this form."""

    @abstractmethod
    def of_real(self, cells: Cells) -> Cells:
        """Return a real column in this form."""

    def of_release(self, cells: Cells) -> Cells:
        """Return the release's column, spelt as `of_real` spells it."""
        return self.of_real(cells)


def misfit(form: Form, real: Cells, release: Cells) -> float:
    """Return how far the shares of the release's values are from those of the real column, once both are in `form`."""
    ours, theirs = (
        cells.series.value_counts(normalize=True) for cells in (form.of_real(real), form.of_release(release))
    )
    return float(ours.sub(theirs, fill_value=0).abs().sum())
