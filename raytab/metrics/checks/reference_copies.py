"""Reference rows in a release. They are real people's, and no attack looks for them, since none is a candidate."""

import numpy as np
import pandas as pd

from raytab.metrics.checks.copies import Compared, RowKeys, copies_a_distinctive_row
from raytab.metrics.checks.matches import graded_p_value
from raytab.metrics.doubts import Doubt
from raytab.tables import Table

_SIGNIFICANCE = 1e-4  # stricter than other checks, because a reference need not be drawn just as the holdout is
_FEW_COPIES = 3  # that records entered twice could explain


def check_reference_copies(
    train: Table, holdout: Table, reference: Table, synthetic: Table, person: np.ndarray
) -> list[Doubt]:
    """Return a doubt if the release repeats reference rows far more often than it repeats holdout rows.

    Only rows that occur once in the three real tables count, since common ones reappear by chance. Each column is
    also left out in turn. `person` has the person of each reference row, and then of each holdout row.
    """
    compared = Compared(reference, holdout, synthetic, person)
    train_keys = RowKeys(train)
    names = train.schema.names
    left_out = [None, *names] if len(names) > 1 else [None]
    for column in left_out:
        matches = compared.matches(column)
        if matches.members_found <= _FEW_COPIES:
            continue
        keys = pd.Series(matches.key)
        repeated = keys.duplicated(keep=False) | keys.isin(train_keys.without(column))
        unique = matches.take(~repeated.to_numpy())
        if unique.members_found <= _FEW_COPIES:
            continue
        significant = graded_p_value(unique) * len(left_out) < _SIGNIFICANCE
        if significant or (not unique.others_found and copies_a_distinctive_row(matches, whole_rows=False)):
            return [_doubt(unique.members_found, unique.others_found, column)]
    return []


def _doubt(reference_rows: int, holdout_rows: int, except_column: str | None) -> Doubt:
    apart = "" if except_column is None else f" apart from the column '{except_column}'"
    message = (
        f"{reference_rows:,} reference rows that equal no other real row appear verbatim in the synthetic "
        f"table{apart}, against {holdout_rows:,} such holdout rows. That is more than chance explains. Check that "
        "this is the right file, and that the generator did not learn from those rows."
    )
    return Doubt(code="reference_copies", title="reference rows are copied verbatim", message=message)
