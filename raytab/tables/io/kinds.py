"""Deciding what a column is, and encoding it the same way in every table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from raytab.tables.io.cells import Cells, label_order
from raytab.tables.io.limits import check_labels
from raytab.tables.table import SECONDS, Column, Kind

_ID_NAME = re.compile(r"(?:(?i:^|[\W_])(?i:id|uuid|guid|nbr|key|index|mrn|ssn)|[a-z]I[dD])$|^Unnamed: 0$")
_CODE = r"[A-Za-z]{1,2}\d[\w.]*"  # V57 among diagnosis numbers
_WITH_UNIT = r"[$€£¥]? ?-?\d[\d.,]* ?[^\d\s]{0,6}"
_FEW_VALUES = 30
_BOOLEAN = {"true": "true", "1": "true", "false": "false", "0": "false", "": ""}


def named_like_id(name: str) -> bool:
    """Say whether a column's name, such as `patient_id`, suggests an identifier."""
    return bool(_ID_NAME.search(name))


def infer_kind(name: str, real: Sequence[Cells]) -> Kind:
    """Return the kind of a column, from the real tables alone."""
    present = sum(cells.present.sum() for cells in real)
    if not present:
        return "category"
    numbers = np.concatenate([cells.numbers[cells.present] for cells in real])
    if not np.isnan(numbers).any():
        if (numbers != numbers.round()).any():
            return "number"
        return "id" if _numbers_rows(name, real) else "integer"
    if any(cells.looks_like_date.sum() > 0.9 * cells.present.sum() for cells in real):
        timed = any((np.nan_to_num(cells.seconds) % SECONDS["date"]).any() for cells in real)
        return "datetime" if timed else "date"
    labels = pd.concat([cells.labels for cells in real])
    distinct = labels.nunique()
    if distinct < 10 and {label.lower() for label in labels.unique()} <= _BOOLEAN.keys():
        return "boolean"
    if named_like_id(name) and _mostly_distinct(real):
        return "id"
    if distinct > _FEW_VALUES:
        _refuse_spoilt_numbers(real, share_numeric=float(np.mean(~np.isnan(numbers))))
    filled = real[0].labels[real[0].present]
    return "id" if distinct > _FEW_VALUES and filled.nunique() > 0.9 * max(len(filled), 20) else "category"


def _mostly_distinct(real: Sequence[Cells]) -> bool:
    distinct = real[0].labels.nunique()
    return distinct > min(max(len(real[0].series) / 2, 15), 1000)


def _numbers_rows(name: str, real: Sequence[Cells]) -> bool:
    """Say whether a column of integers identifies rows or people, and describes nothing."""
    if named_like_id(name):
        return _mostly_distinct(real)
    pooled = np.concatenate([cells.numbers for cells in real])
    for numbers in (real[0].numbers, pooled):
        # Counters never repeat, though they fill much of their range.
        if len(numbers) > _FEW_VALUES and len(np.unique(numbers)) == len(numbers) > np.ptp(numbers) / 3:
            return True
    return False


def _refuse_spoilt_numbers(real: Sequence[Cells], share_numeric: float) -> None:
    """Numbers with stray text would otherwise become labels, and lose their distances."""
    for cells in real:
        stray = cells.present & np.isnan(cells.numbers) & ~cells.text.str.fullmatch(_CODE).to_numpy()
        with_units = cells.text[cells.present].str.fullmatch(_WITH_UNIT).mean() > 0.9
        if stray.any() and (share_numeric > 0.9 or with_units):
            raise cells.error(
                "text or a unit in a column of numbers. Remove it, or pass "
                f"--type '{cells.series.name}=category' if these are labels.",
                stray,
            )


def encode_column(name: str, kind: Kind, tables: Sequence[Cells]) -> tuple[Column, list[np.ndarray]]:
    """Return the column's description, and its encoded values in each table."""
    if kind == "boolean":
        return _encode_labels(name, kind, [_booleans(cells) for cells in tables])
    if kind == "category":
        return _encode_labels(name, kind, [cells.labels for cells in tables])
    values = [_quantities(cells, kind) for cells in tables]
    return Column(name=name, kind=kind, nullable=any(np.isnan(part).any() for part in values)), values


def extend_column(column: Column, tables: Sequence[Cells]) -> tuple[Column, list[np.ndarray]]:
    """Encode a saved model's column, with any labels that are new to the model sorted in among its own.

    If they came last, a high code would mark a row that the model never saw.
    """
    if column.categorical:
        labels = [_booleans(cells) if column.kind == "boolean" else cells.labels for cells in tables]
        known = set(map(_fold, column.labels))
        new = {_fold(label): label for part in labels for label in part.unique() if _fold(label) not in known}
        if new:
            merged = sorted([*column.labels, *new.values()], key=lambda label: label_order(_fold(label)))
            column = column.model_copy(update={"labels": tuple(merged)})
    return column, [encode_as(column, cells) for cells in tables]


def encode_as(column: Column, cells: Cells) -> np.ndarray:
    """Encode for a column that is already fixed. A label that it lacks gets the code past its last."""
    if not column.categorical:
        return _quantities(cells, column.kind)
    labels = _booleans(cells) if column.kind == "boolean" else cells.labels
    codes = {_fold(label): code for code, label in enumerate(column.labels)}
    codes |= {label: code for code, label in enumerate(column.labels)}
    return _codes(labels, lambda label: codes.get(label, codes.get(_fold(label), len(column.labels))))


def _quantities(cells: Cells, kind: Kind) -> np.ndarray:
    values = cells.seconds / SECONDS[kind] if kind in SECONDS else cells.numbers
    if (unreadable := cells.present & ~np.isfinite(values)).any():
        expected = "a date" if kind in SECONDS else "a finite number"
        raise cells.error(
            f"not {expected}, as the rest of this column is. Correct or empty it, or set the column's "
            "type with --type.",
            unreadable,
        )
    return values


def _booleans(cells: Cells) -> pd.Series:
    truth = cells.labels.str.lower().where(cells.present, "").map(_BOOLEAN)
    if truth.hasnans:
        raise cells.error("neither true nor false, as the rest of this column is.", truth.isna().to_numpy())
    return truth


def _fold(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".") or label


def _encode_labels(name: str, kind: Kind, tables: list[pd.Series]) -> tuple[Column, list[np.ndarray]]:
    counts = [labels.value_counts() for labels in tables]
    check_labels(max(map(len, counts)), name)
    # `Aa` and `AA` are different labels if the first table keeps using both. Otherwise case is a slip.
    habits = Counter(_fold(label) for label, count in counts[0].items() if count > 1)

    def key(label: str) -> str:
        return label if habits[_fold(label)] > 1 else _fold(label)

    spelling: dict[str, str] = {}
    for label in (label for count in counts for label in count.index):
        spelling.setdefault(key(label), label)
    code = {label: position for position, label in enumerate(sorted(spelling, key=label_order))}
    column = Column(name=name, kind=kind, labels=tuple(spelling[label] for label in code))
    return column, [_codes(labels, lambda label: code[key(label)]) for labels in tables]


def _codes(labels: pd.Series, code_of: Callable[[str], int]) -> np.ndarray:
    positions, distinct = pd.factorize(labels)
    return np.array([code_of(label) for label in distinct], dtype=float)[positions]
