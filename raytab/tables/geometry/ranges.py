"""The range and the distinct values of columns, ignoring missing values."""

import numpy as np


def column_ranges(values: np.ndarray) -> np.ndarray:
    """Return each column's least and greatest value, as 2 × columns. Both are NaN if the column has no value."""
    # Unlike nanmin and nanmax, these do not warn about a column that is all NaN.
    return np.stack([np.fmin.reduce(values), np.fmax.reduce(values)])


def distinct_values(column: np.ndarray) -> np.ndarray:
    """Return the distinct values in one column, in order and without NaN."""
    return np.unique(column[~np.isnan(column)])
