"""Cells that a release has withheld, and replaced by a mark."""

import numpy as np

from raytab.tables.io.cells import Cells
from raytab.tables.io.spellings import relabel
from raytab.tables.table import Kind

_MARK = r"(?i)[\W_]*(?:\*|suppressed|redacted|masked|withheld|censored|hidden)[\W_]*"
_WORD = r"[^\d#]*"  # an error in a spreadsheet starts with #
_MOST_OTHER_MARKS = 2


def without_marks(kind: Kind, real: list[Cells], release: Cells) -> tuple[Cells, int]:
    """Return the release's column with its suppressed cells empty, and how many there were.

    Among numbers and dates any word or two, such as _RARE_, is such a mark. Among labels only the usual ones are.
    """
    if release.plain is not None:
        return release, 0
    spellings = release.spellings
    marks = spellings.str.fullmatch(_MARK)
    if kind not in ("category", "boolean", "id"):
        present = np.bincount(release.codes, release.present) > 0
        words = spellings.str.fullmatch(_WORD) & present & ~spellings.str.fullmatch(r"(?i)[-+]?inf(?:inity)?")
        if words.sum() <= _MOST_OTHER_MARKS and (present & ~words).any():
            marks |= words
    for cells in real if marks.any() else ():
        marks &= ~spellings.isin(cells.spellings)
    count = int(marks.to_numpy()[release.codes].sum())
    return (relabel(release, release.distinct_labels.mask(marks, "")) if count else release), count
