"""How often rows agree on a subset of views, and what that says about each candidate."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytab.attacks.model_free.subsets.views import CANDIDATE, REFERENCE, SYNTHETIC, Stack, View
from raytab.support.caching import cached_property


@dataclass(frozen=True, eq=False)
class Subset:
    """Some views, and the key that they give each row. Rows match if their keys are equal.

    A row that can match nothing is left out of the larger subsets that are made from this one, which makes the
    search faster as it goes deeper.
    """

    stack: Stack
    views: frozenset[View]
    rows: np.ndarray | slice  # the rows of the stack that are still in play
    keys: np.ndarray  # of those rows

    @classmethod
    def of(cls, stack: Stack, *views: View) -> "Subset":
        """Return the subset of these views, over all rows."""
        keys = np.zeros(len(stack.role), dtype=np.uint64)
        for view in views:
            keys += stack.hashes(view)
        return cls(stack, frozenset(views), slice(None), keys)

    def adding(self, view: View) -> "Subset":
        """Return this subset with one more view."""
        rows, keys = self._in_play
        return Subset(self.stack, self.views | {view}, rows, keys + self.stack.hashes(view)[rows])

    def without(self, view: View) -> "Subset":
        """Return this subset with one view fewer. It must have come from `of` or `without`, which keep all rows."""
        return Subset(self.stack, self.views - {view}, self.rows, self.keys - self.stack.hashes(view))

    def scores(self) -> np.ndarray:
        """Return each candidate's score: log(1 + its synthetic matches ÷ those expected of a non-member)."""
        scores = np.zeros(len(self.stack.role))
        scores[self.rows] = self._key_scores[self._groups]
        return scores[: self.stack.sizes[CANDIDATE]]

    @property
    def matched_share(self) -> float:
        """The share of the candidates that match some synthetic row."""
        return float(self._counts[CANDIDATE] @ (self._counts[SYNTHETIC] > 0) / self.stack.sizes[CANDIDATE])

    @cached_property
    def strength(self) -> float:
        """A z-score for the release matching the candidates too often. It uses no label, so it cannot fit them."""
        return max(self._against_reference(), self._among_pairs())

    def _against_reference(self) -> float:
        """Compare the candidates' mean score with that of the reference rows, of which none is a member."""
        sizes = self.stack.sizes[:SYNTHETIC]
        totals = self._counts[:SYNTHETIC] @ self._key_scores
        squares = (self._counts[CANDIDATE] + self._counts[REFERENCE]) @ self._key_scores**2
        variance = squares / sizes.sum() - (totals.sum() / sizes.sum()) ** 2
        excess = totals[CANDIDATE] / sizes[CANDIDATE] - totals[REFERENCE] / sizes[REFERENCE]
        return float(excess / math.sqrt(max(variance, 1e-9) * (1 / sizes).sum()))

    def _among_pairs(self) -> float:
        """Test whether keys that occur twice join a candidate to a synthetic row too often. It needs no reference."""
        candidates, synthetic = self._counts[CANDIDATE], self._counts[SYNTHETIC]
        twice = candidates + synthetic == 2
        pairs = np.count_nonzero(twice)
        mixed = np.count_nonzero(twice & (candidates == 1))
        ours, theirs = self.stack.sizes[[CANDIDATE, SYNTHETIC]]
        chance = 2 * ours * theirs / (ours + theirs) ** 2
        return float((mixed - chance * pairs) / math.sqrt(chance * (1 - chance) * pairs + 1))

    @cached_property
    def _groups(self) -> np.ndarray:
        return pd.factorize(self.keys)[0]

    @cached_property
    def _counts(self) -> np.ndarray:
        """Roles × keys: how many rows of each role have each key."""
        keys = self._groups.max(initial=-1) + 1
        cells = self.stack.role[self.rows] * keys + self._groups
        return np.bincount(cells, minlength=3 * keys).reshape(3, keys).astype(float)

    @cached_property
    def _key_scores(self) -> np.ndarray:
        real = self._counts[CANDIDATE] + self._counts[REFERENCE]
        real_rows = self.stack.sizes[:SYNTHETIC].sum()
        # Good and Turing's estimate of how often a key that was seen once would be seen again.
        seen_once = real_rows - real @ (real > 1)
        again = min((2 * np.count_nonzero(real == 2) + 1) / (seen_once + 1), 1)
        expected = (np.maximum(real - 1, 0) + again) * self.stack.sizes[SYNTHETIC] / real_rows
        return np.log1p(self._counts[SYNTHETIC] / expected)

    @cached_property
    def _in_play(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that share their key with another, and those keys."""
        shared = (self._counts.sum(axis=0) > 1)[self._groups]
        return np.arange(len(self.stack.role))[self.rows][shared], self.keys[shared]
