"""The columns that the attacks never see. A release can leak through them all the same."""

import pandas as pd

from raytab.metrics.checks.copies import SIGNIFICANT, excess_p_value
from raytab.tables import Reconciled, TableOptions
from raytab.tables.io.files import name_key
from raytab.tables.io.kinds import named_like_id

_SHARED_PEOPLE = 0.02  # of holdout values


def check_side_columns(tables: Reconciled, options: TableOptions) -> tuple[list[str], list[str]]:
    """Doubts, which stop a pass, and warnings."""
    doubts, warnings, ignored = [], [], set(map(name_key, options.ignore))
    train, holdout, released = (
        {name: _distinct(labels) for name, labels in tables.identifiers[role].items()}
        for role in ("train", "holdout", "synthetic")
    )
    for name, labels in tables.unread["synthetic"].items():
        if name_key(name) in ignored:
            warnings.append(f"The column '{name}' was ignored, so whatever it reveals is not part of this result.")
        elif named_like_id(name):
            released[name] = _distinct(labels)
        elif not _counts_rows(_distinct(labels)):
            doubts.append(
                f"The synthetic table has a column '{name}' that the training table lacks, so it was not audited. "
                f"Drop it, or pass --ignore '{name}' if it holds nothing real."
            )
    for name, values in released.items():
        for source in [name] if name in train else train:
            if not _counts_rows(values) and (doubt := _reuse(name, values, train[source], holdout.get(source))):
                doubts.append(doubt)
    for name in holdout if not options.group else ():
        if not _counts_rows(holdout[name]) and (share := holdout[name].isin(train[name]).mean()) > _SHARED_PEOPLE:
            warnings.append(
                f"{share:.0%} of the holdout's values of '{name}' are also in the training table. If that column "
                f"names people, this audit understates what is revealed about them: pass --group '{name}'."
            )
    return doubts, warnings


def _distinct(labels: pd.Series) -> pd.Series:
    """Without the differences that a trip through a spreadsheet makes."""
    plain = labels.str.casefold().str.replace(r"\s+", " ", regex=True).str.replace(r"^0+(\d+)$", r"\1", regex=True)
    return plain[plain != ""].drop_duplicates()


def _counts_rows(values: pd.Series) -> bool:
    """A fresh count from 0 or 1 says nothing, whatever it happens to match."""
    numbers = pd.to_numeric(values, errors="coerce")
    return bool(numbers.min() in (0, 1) and numbers.max() - numbers.min() + 1 == numbers.count() == len(numbers) > 7)


def _reuse(name: str, released: pd.Series, train: pd.Series, holdout: pd.Series | None) -> str | None:
    inside = train.isin(released).to_numpy()
    outside = (train[:0] if holdout is None else holdout).isin(released).to_numpy()
    # Short made-up numbers can hit a real one by luck. Names and long codes cannot.
    telling = not train[inside].str.fullmatch(r"\d{1,8}").all() or inside.mean() > 0.5
    if inside.any() and (excess_p_value(inside, outside) < SIGNIFICANT or (telling and not outside.any())):
        return (
            f"The synthetic table repeats {inside.sum():,} training values in the ID or text column '{name}', "
            f"against {outside.sum():,} holdout values. Drop the column or give it fresh values."
        )
    return None
