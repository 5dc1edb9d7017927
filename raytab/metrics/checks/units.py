"""Whether a release gives a column in other units, codes or spellings, behind which a copy would look safe."""

import numpy as np
import pandas as pd

from raytab.metrics.checks.matches import excess_p_value
from raytab.metrics.doubts import Doubt
from raytab.tables import Table
from raytab.tables.identifiers import counts_rows, shapes

_FOREIGN_LABELS = 0.2  # the share of rows, beyond the holdout's, whose labels the training table lacks
_FOREIGN_NUMBERS = 0.5
_CHANCE = 0.001  # for each column; it matters only with a few dozen rows


def recoded_columns(train: Table, holdout: Table, synthetic: Table) -> list[Doubt]:
    """Return a doubt for each column whose synthetic values are unlike any real ones."""
    doubts = []
    for j, column in enumerate(train.schema.features):
        known, unseen, released = (table.values[:, j] for table in (train, holdout, synthetic))
        if column.categorical:
            if column.labels[int(released[0])] == "" and not np.ptp(released):
                continue  # this one of several releases lacks the column
            # Among many labels even the holdout's are mostly new, so their shapes are compared as well.
            shape = pd.factorize(shapes(pd.Series(column.labels, dtype="str")))[0]
            codes = [values.astype(int) for values in (known, unseen, released)]
            unlike = _often_new(*codes) or _often_new(*(shape[part] for part in codes))
        elif np.isnan(released).all():
            continue
        else:
            outside = _outside(released, known), _outside(unseen, known)
            unlike = _more_often(*outside, _FOREIGN_NUMBERS) or _rescaled(released, known)
        if unlike:
            remedy = (
                f"If the release is coarser, say how with --form '{column.name}=FORM'. If the column was misread, "
                f"set --type '{column.name}=KIND' or --date-format '{column.name}=FORMAT'. If the release uses other "
                "units or codes, audit it in the training table's."
            )
            doubts.append(_uncompared(column.name, remedy))
    return doubts


def respelt_text(name: str, train: pd.Series, holdout: pd.Series, released: pd.Series) -> list[Doubt]:
    """Return a doubt if a column that was taken for IDs or text has another shape in the release.

    It may be a quantity in a spelling that raytab does not know, which would then be missing from the evidence.
    """
    known, unseen, theirs = (shapes(values[values != ""]).to_numpy(object) for values in (train, holdout, released))
    has_digits = train.str.contains(r"\d").mean() > 0.5
    if not has_digits or not len(theirs) or counts_rows(released):
        return []
    codes = pd.factorize(np.concatenate([known, unseen, theirs]))[0]
    if not _often_new(*np.split(codes, np.cumsum([len(known), len(unseen)]))):
        return []
    remedy = (
        f"It was left out as an ID or free text. If it is one, pass --type '{name}=id'. If it holds dates, pass "
        f"--date-format '{name}=FORMAT'. Otherwise write it in the same way in every table."
    )
    return [_uncompared(name, remedy)]


def _uncompared(name: str, remedy: str) -> Doubt:
    message = f"In the column '{name}', the synthetic values are unlike the training values, and could hide a copy."
    return Doubt(code="recoded_column", title=f"the column '{name}' cannot be compared", message=f"{message} {remedy}")


def _often_new(known: np.ndarray, unseen: np.ndarray, released: np.ndarray) -> bool:
    """Say whether the released codes are new to `known` much more often than the `unseen` real ones are."""
    return _more_often(~np.isin(released, known), ~np.isin(unseen, known), _FOREIGN_LABELS)


def _more_often(released: np.ndarray, usual: np.ndarray, margin: float) -> bool:
    """Say whether the first mask is true more often than the second, both by this margin and beyond chance."""
    if not len(usual):
        return bool(released.mean() > margin)
    beyond_chance = released.all() or excess_p_value(released, usual) < _CHANCE
    return bool(beyond_chance and released.mean() - usual.mean() > margin)


def _rescaled(values: np.ndarray, known: np.ndarray) -> bool:
    """Compare the spreads. In a column that is mostly one value a quartile can jump, so distinct values must agree."""
    return _spreads_differ(values, known) and _spreads_differ(np.unique(values), np.unique(known))


def _spreads_differ(values: np.ndarray, known: np.ndarray) -> bool:
    ours, theirs = (
        np.ptp(np.quantile(x[~np.isnan(x)], [0.25, 0.75])) if (~np.isnan(x)).any() else 0 for x in (values, known)
    )
    return bool(ours and theirs and not 0.05 < ours / theirs < 20)


def _outside(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    low, high = np.fmin.reduce(known), np.fmax.reduce(known)
    margin = 1e-3 * max(abs(low), abs(high)) if low == high else 0
    return ~np.isnan(values) & ~((values >= low - margin) & (values <= high + margin))
