"""Verbatim reuse of training rows and identifiers, which duplicates can hide from an AUC."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from raytab.settings import Record
from raytab.tables import Table

SIGNIFICANT = 0.01


class Copies(Record):
    train_share: float  # of synthetic rows that equal a training row
    holdout_share: float  # the same for holdout rows; smaller by chance alone if the holdout is smaller
    train_rows: int  # training rows that appear in the synthetic table
    holdout_rows: int
    p_value: float
    excess: bool

    def doubt(self) -> str:
        return (
            f"{self.train_rows:,} training rows appear verbatim in the synthetic table, against "
            f"{self.holdout_rows:,} holdout rows (p = {self.p_value:.2g}). That is copying, not coincidence."
        )


def check_copies(releases: Sequence[tuple[Table, Table, Table]]) -> Copies:
    """Over every row of each (train, holdout, synthetic)."""
    keys = [[table.row_keys for table in release] for release in releases]

    def found(needles: int, haystack: int) -> np.ndarray:
        return np.concatenate([np.isin(release[needles], release[haystack]) for release in keys])

    train, holdout = found(0, 2), found(1, 2)
    p = _excess_p_value(train, holdout)
    # Where real rows never coincide, one copy is too many, though a test could not tell it from luck.
    never_by_chance = train.any() and not holdout.any() and not found(1, 0).any()
    return Copies(
        train_share=found(2, 0).mean(),
        holdout_share=found(2, 1).mean(),
        train_rows=int(train.sum()),
        holdout_rows=int(holdout.sum()),
        p_value=p,
        excess=bool(p < SIGNIFICANT or never_by_chance),
    )


def _excess_p_value(train: np.ndarray, holdout: np.ndarray) -> float:
    """Fisher's exact test: with no leak, which real rows reappear is independent of which trained."""
    return float(hypergeom.sf(train.sum() - 1, len(train) + len(holdout), train.sum() + holdout.sum(), len(train)))


def reused_identifiers(
    train: Mapping[str, pd.Series], holdout: Mapping[str, pd.Series], synthetic: Mapping[str, pd.Series]
) -> list[str]:
    """The attacks skip ID and free-text columns, so look here for training values released in them."""
    doubts = []
    for name in (name for name in train if name in synthetic):
        released = synthetic[name][synthetic[name] != ""].drop_duplicates()
        numbers = pd.to_numeric(released, errors="coerce")
        if numbers.min() in (0, 1) and numbers.max() - numbers.min() + 1 == numbers.count() == len(numbers):
            continue  # a fresh count from 0 or 1 says nothing, whatever it happens to match
        inside = train[name].drop_duplicates().isin(released).to_numpy()
        outside = holdout.get(name, released[:0]).drop_duplicates().isin(released).to_numpy()
        if inside.any() and (not outside.any() or _excess_p_value(inside, outside) < SIGNIFICANT):
            doubts.append(
                f"The synthetic table repeats {inside.sum():,} training values in the ID or text column "
                f"'{name}', against {outside.sum():,} holdout values. Drop the column or give it fresh values."
            )
    return doubts
