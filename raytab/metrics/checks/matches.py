"""The test of whether a release repeats training items, such as rows or names, more than chance explains.

Common items reappear by chance, and would drown a few copied rare ones. So each match is weighed by the item's
surprise: minus the log of how likely its parts are to come together.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
from scipy.stats import binom, hypergeom

_SURPRISE_STEP = 4.0


@dataclass(frozen=True)
class Matches:
    """Real items, and whether a release holds each. Every array has one entry for each item."""

    key: np.ndarray  # equal for equal items
    surprise: np.ndarray
    is_member: np.ndarray
    person: np.ndarray
    found: np.ndarray
    released: np.ndarray  # the size of the release that the item was looked for in
    real_items: np.ndarray  # how many real items were looked for in that release

    @classmethod
    def of(
        cls, key: np.ndarray, surprise: np.ndarray, is_member: np.ndarray, person: np.ndarray, release: np.ndarray
    ) -> "Matches":
        """Look for each key among the keys of a release."""
        sizes = np.full(len(key), len(release)), np.full(len(key), len(key))
        return cls(key, surprise, is_member, person, pd.Series(key).isin(release).to_numpy(), *sizes)

    @classmethod
    def concat(cls, parts: Sequence["Matches"]) -> "Matches":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, items: np.ndarray) -> "Matches":
        return Matches(*(getattr(self, field.name)[items] for field in fields(self)))

    @property
    def members_found(self) -> int:
        return int((self.found & self.is_member).sum())

    @property
    def others_found(self) -> int:
        return int((self.found & ~self.is_member).sum())

    @property
    def coinciding_pairs(self) -> int:
        """How many pairs of real items are equal."""
        repeats = np.unique(self.key, return_counts=True)[1]
        return int((repeats * (repeats - 1)).sum()) // 2


def reuse_p_value(matches: Matches) -> float:
    """Return the chance, with no leak, of finding training items this much more often than other real items."""
    if not matches.members_found:
        return 1.0
    return min(graded_p_value(matches), collision_p_value(matches))


def graded_p_value(matches: Matches) -> float:
    """Run Fisher's test on all items, and on those above each level of surprise. Half of α goes to each kind."""
    levels = np.unique(matches.surprise[matches.found] // _SURPRISE_STEP)[1:] * _SURPRISE_STEP
    p_values = [_fisher_p_value(matches.take(matches.surprise >= level)) * len(levels) for level in levels]
    if not p_values:
        return _fisher_p_value(matches)
    return min(2 * _fisher_p_value(matches), 2 * min(p_values), 1.0)


def _fisher_p_value(matches: Matches) -> float:
    """Test items and people, and take the weaker result.

    A person's items are not independent, and a person with more items is found more easily. Each test is
    immune to one of those faults.
    """
    by_item = excess_p_value(matches.found[matches.is_member], matches.found[~matches.is_member])
    people, first, person = np.unique(matches.person, return_index=True, return_inverse=True)
    if len(people) == len(person):
        return by_item
    found = np.bincount(person, weights=matches.found) > 0
    is_member = matches.is_member[first]
    return max(by_item, excess_p_value(found[is_member], found[~is_member]))


def excess_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """Return Fisher's exact p-value for the mask `first` being true more often than the mask `second`."""
    if not first.any():
        return 1.0
    return float(hypergeom.sf(first.sum() - 1, len(first) + len(second), first.sum() + second.sum(), len(first)))


def collision_p_value(matches: Matches) -> float:
    """Test whether the release matches training items more often than real items match each other.

    A small holdout gives Fisher's test little to go on, while pairs of real items are many. The test covers the
    items that are more surprising than any holdout item found, and counts that item as one chance match.
    """
    chance_matches = 0
    if matches.others_found:
        matches = matches.take(matches.surprise > matches.surprise[matches.found & ~matches.is_member].max())
        chance_matches = 1
    if not matches.members_found:
        return 1.0
    copied = len(np.unique(matches.key[matches.found & matches.is_member]))
    chance_matches += matches.coinciding_pairs
    member_pairs = matches.released[matches.is_member].sum()
    # Equal items are equally surprising, so each of these items could have matched any real item at all.
    other_pairs = matches.released[~matches.is_member].sum() + (matches.real_items - 1).sum() / 2
    return float(binom.sf(copied - 1, copied + chance_matches, member_pairs / (member_pairs + other_pairs)))


def value_surprise(values: np.ndarray) -> np.ndarray:
    """Return each row's surprise, were the columns of `values` independent."""
    surprise = np.zeros(len(values))
    for column in values.T:
        _, value, counts = np.unique(column, return_inverse=True, return_counts=True)
        surprise -= np.log(counts[value] / len(values))
    return surprise
