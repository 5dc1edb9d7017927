"""What the attackers of a secret are asked, and what they answer."""

from dataclasses import dataclass

import numpy as np

Questions = dict[int, list[int]]  # the position of each secret column, to those of the columns that are known


@dataclass(frozen=True)
class Guesses:
    """One attacker's guess at one secret, for every candidate."""

    values: np.ndarray
    confidence: np.ndarray | None = None  # minus infinity where the attacker would rather abstain
    exact: bool = True  # False if a guess at a number is an estimate, which is never exactly right


def commonest_values(column: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `most` of a column's values, the commonest first, and each row's position among them, or -1."""
    values, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:most]
    positions = np.full(len(values), -1)
    positions[commonest] = np.arange(len(commonest))
    return values[commonest], positions[codes]
