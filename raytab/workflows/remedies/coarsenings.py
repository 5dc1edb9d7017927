"""The ways to coarsen a column that are worth trying."""

import numpy as np
import pandas as pd

from raytab.tables import Table
from raytab.tables.changes import Change
from raytab.tables.table import SECONDS

_BANDS = (25, 6)  # about so many steps cover the middle 98% of a column
_POOLED_SHARES = (0.005, 0.03)  # labels that fewer of the release's rows have are pooled
_MANY_LABELS = 30
_CODE = r"[A-Za-z]{0,2}\d[\w.\- ]*"  # such as a diagnosis or a postcode, whose start names a wider class


def coarsenings(release: Table, name: str) -> list[Change]:
    """Return changes that leave a column of the release fewer values, but more than one. The coarsest comes first."""
    if name not in release.schema.names:  # an ID or free text
        return []
    j = release.schema.names.index(name)
    column = release.schema.features[j]
    values = release.values[~np.isnan(release.values[:, j]), j]
    if not len(values):
        return []
    if column.categorical:
        outcomes = _of_labels(pd.Series(column.labels, dtype="str").iloc[values.astype(int)])
    elif column.kind in SECONDS:
        times = (values * SECONDS[column.kind]).astype("datetime64[s]")
        outcomes = {unit: times.astype(f"datetime64[{unit[0].upper()}]") for unit in ("day", "month", "year")}
    else:
        outcomes = _of_numbers(values)
    by_count = {len(pd.unique(outcome)): how for how, outcome in outcomes.items()}
    counts = sorted(count for count in by_count if 1 < count < len(pd.unique(values)))
    return [Change(column=name, how=by_count[count]) for count in counts]


def rare_label_pooling(release: Table, name: str) -> list[Change]:
    """Return the gentlest pooling of a column's rare labels, or nothing if it has none to pool."""
    return [change for change in coarsenings(release, name) if change.how.startswith("pool")][-1:]


def _of_labels(labels: pd.Series) -> dict[str, np.ndarray]:
    counts = labels.map(labels.value_counts())
    fewest = [max(round(share * len(labels)), 2) for share in _POOLED_SHARES]
    outcomes = {f"pool:{rows}": labels.mask(counts < rows).to_numpy() for rows in fewest}
    if labels.nunique() > _MANY_LABELS and labels.str.fullmatch(_CODE).mean() > 0.9:
        outcomes["prefix:1"] = labels.str[:1].to_numpy()
    return outcomes


def _of_numbers(values: np.ndarray) -> dict[str, np.ndarray]:
    spread = np.ptp(np.quantile(values, [0.01, 0.99])) or np.ptp(values)
    steps = [_round_step(spread / bands) for bands in _BANDS if spread]
    return {f"round:{np.format_float_positional(step, trim='-')}": np.floor(values / step + 0.5) for step in steps}


def _round_step(least: float) -> float:
    """Return the smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    exponent = int(np.floor(np.log10(least)))
    return next(step for factor in (1, 2, 5, 10) if (step := float(f"{factor}e{exponent}")) >= least)
