"""Whether a release gives a column in other units or codes, behind which a copy would look safe."""

import numpy as np

from raytab.metrics.doubts import Doubt
from raytab.tables import Table


def recoded_columns(train: Table, holdout: Table, synthetic: Table) -> list[Doubt]:
    """Return a doubt for each column whose synthetic values are unlike any real ones."""
    doubts = []
    for j, column in enumerate(train.schema.features):
        known = train.values[:, j]
        released = synthetic.values[:, j]
        excess = _foreign_share(released, known, column.categorical)
        excess -= _foreign_share(holdout.values[:, j], known, column.categorical)
        rescaled = not column.categorical and _rescaled(released, known)
        if rescaled or excess > (0.2 if column.categorical else 0.5):
            message = (
                f"In the column '{column.name}', the synthetic values are unlike the training values. "
                "If the release uses other units, codes or marks for missing values, the attacks cannot "
                "see through them: audit it in the training table's form."
            )
            title = f"the column '{column.name}' cannot be compared"
            doubts.append(Doubt(code="recoded_column", title=title, message=message))
    return doubts


def _rescaled(values: np.ndarray, known: np.ndarray) -> bool:
    ours, theirs = (
        np.ptp(np.quantile(x[~np.isnan(x)], [0.25, 0.75])) if (~np.isnan(x)).any() else 0 for x in (values, known)
    )
    return bool(ours and theirs and not 0.05 < ours / theirs < 20)


def _foreign_share(values: np.ndarray, known: np.ndarray, categorical: bool) -> float:
    if categorical:
        return float(np.mean(~np.isin(values, known)))
    low, high = np.fmin.reduce(known), np.fmax.reduce(known)
    margin = 1e-3 * max(abs(low), abs(high)) if low == high else 0
    within = (values >= low - margin) & (values <= high + margin)
    return float(np.mean(~(within | (np.isnan(values) & np.isnan(known).any()))))
