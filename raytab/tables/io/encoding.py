"""Turning a column's cells into floats, the same way in every table."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from raytab.tables.io.cells import MISSING, Cells, label_order
from raytab.tables.io.limits import check_labels
from raytab.tables.table import SECONDS, Column, Kind

TRUTH = dict.fromkeys(("true", "t", "yes", "y", "1"), "true") | dict.fromkeys(("false", "f", "no", "n", "0"), "false")


def encode_column(name: str, kind: Kind, tables: Sequence[Cells]) -> tuple[Column, list[np.ndarray]]:
    """Return the column's description, and its encoded values in each table."""
    if kind in ("boolean", "category"):
        return _encode_labels(name, kind, [_as_labels(cells, kind) for cells in tables])
    values = [quantities(cells, kind) for cells in tables]
    return Column(name=name, kind=kind, nullable=any(np.isnan(part).any() for part in values)), values


def extend_column(column: Column, tables: Sequence[Cells]) -> tuple[Column, list[np.ndarray]]:
    """Encode a saved model's column, with any labels that are new to the model sorted in among its own.

    If they came last, a high code would mark a row that the model never saw.
    """
    if column.categorical:
        known = set(map(fold, column.labels))
        found = (label for cells in tables for label in _as_labels(cells, column.kind).distinct_labels)
        new = {fold(label): label for label in found if fold(label) not in known}
        if new:
            merged = sorted([*column.labels, *new.values()], key=lambda label: label_order(fold(label)))
            column = column.model_copy(update={"labels": tuple(merged)})
    return column, [encode_as(column, cells) for cells in tables]


def encode_as(column: Column, cells: Cells) -> np.ndarray:
    """Encode for a column that is already fixed. A label that it lacks gets the code past its last."""
    if not column.categorical:
        return quantities(cells, column.kind)
    codes = {fold(label): code for code, label in enumerate(column.labels)}
    codes |= {label: code for code, label in enumerate(column.labels)}
    unseen = len(column.labels)
    return _codes(_as_labels(cells, column.kind), lambda label: codes.get(label, codes.get(fold(label), unseen)))


def quantities(cells: Cells, kind: Kind) -> np.ndarray:
    """Return the cells as numbers, days or seconds, or raise `InputError` if a present cell is none."""
    values = cells.seconds / SECONDS[kind] if kind in SECONDS else cells.numbers
    unreadable = cells.present & ~np.isfinite(values)
    if unreadable.any():
        name = cells.series.name
        expected = "a date" if kind in SECONDS else "a finite number"
        dated = kind in SECONDS or cells.looks_like_date.any()
        option = f"say how its dates are written with --date-format '{name}=FORMAT', " if dated else ""
        raise cells.error(
            f"not {expected}, as the rest of this column is. Correct or empty it, {option}or set the column's "
            "type with --type.",
            unreadable,
        )
    return values


def fold(label: str) -> str:
    """Return a label without its case, width or final full stop."""
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".") or label


def _as_labels(cells: Cells, kind: Kind) -> Cells:
    """Return a boolean column spelt "true" and "false", and any other as it is."""
    if kind != "boolean":
        return cells
    truth = cells.distinct_labels.str.lower().map(TRUTH | dict.fromkeys(MISSING, ""))
    if truth.hasnans:
        raise cells.error(
            "neither true nor false, as the rest of this column is.", truth.isna().to_numpy()[cells.codes]
        )
    return cells.holding(truth.astype("str").iloc[cells.codes].reset_index(drop=True))


def _encode_labels(name: str, kind: Kind, tables: list[Cells]) -> tuple[Column, list[np.ndarray]]:
    counts = [cells.label_counts for cells in tables]
    check_labels(max(map(len, counts)), name)
    # `Aa` and `AA` are different labels if the first table keeps using both. Otherwise case is a slip.
    habits = Counter(fold(label) for label, count in counts[0].items() if count > 1)

    def key(label: str) -> str:
        return label if habits[fold(label)] > 1 else fold(label)

    spelling: dict[str, str] = {}
    for label in (label for count in counts for label in count.index):
        spelling.setdefault(key(label), label)
    code = {label: position for position, label in enumerate(sorted(spelling, key=label_order))}
    column = Column(name=name, kind=kind, labels=tuple(spelling[label] for label in code))
    return column, [_codes(cells, lambda label: code[key(label)]) for cells in tables]


def _codes(cells: Cells, code_of: Callable[[str], int]) -> np.ndarray:
    return np.array([code_of(label) for label in cells.distinct_labels], dtype=float)[cells.codes]
