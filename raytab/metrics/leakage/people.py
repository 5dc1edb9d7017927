"""From the scores of rows to the scores of people, who are the unit of every statistic."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

Variants = Mapping[str, np.ndarray]  # an attack's name, to its variants × people (or × rows)


@dataclass(frozen=True)
class PersonScores:
    """Every attack's scores for every person.

    An attack has several variants when there are several ways to use its scores, such as two ways to pool a
    person's rows. The attack counts as its best variant, and the bounds are corrected for all of them.
    """

    forward: Variants
    opposite: Variants  # pooled from the negated scores
    fully_trained: Variants  # of known-members attacks, cross-fitted; valid for upper bounds only
    is_member: np.ndarray

    @classmethod
    def pool(
        cls, scores: Variants, person: np.ndarray, is_member: np.ndarray, fully_trained: Variants | None = None
    ) -> "PersonScores":
        """Pool scores of rows. `person` numbers each row's person from 0, and `is_member` labels each row."""
        labels = np.zeros(person.max() + 1, dtype=bool)
        labels[person] = is_member
        return cls(
            forward={name: pool_rows(rows, person) for name, rows in scores.items()},
            opposite={name: pool_rows(-rows, person) for name, rows in scores.items()},
            fully_trained={name: pool_rows(rows, person) for name, rows in (fully_trained or {}).items()},
            is_member=labels,
        )

    def take(self, people: np.ndarray) -> "PersonScores":
        def of(variants: Variants) -> Variants:
            return {name: scores[:, people] for name, scores in variants.items()}

        return PersonScores(of(self.forward), of(self.opposite), of(self.fully_trained), self.is_member[people])

    @property
    def variants(self) -> int:
        """How many variants all the attacks have together."""
        return sum(len(scores) for scores in self.forward.values())

    @property
    def members(self) -> int:
        return int(self.is_member.sum())

    @property
    def non_members(self) -> int:
        return len(self.is_member) - self.members


def pool_rows(scores: np.ndarray, person: np.ndarray) -> np.ndarray:
    """Return variants × people, from the scores of rows under one variant or several.

    A person with several rows is scored in two ways. Their highest score finds one copied row among many.
    Stouffer's sum of normal scores finds a faint trace in all of them.
    """
    scores = np.atleast_2d(scores)
    row_counts = np.bincount(person)
    grouped = np.argsort(person, kind="stable")
    if row_counts.max() == 1:
        return scores[:, grouped]
    starts = np.cumsum(row_counts) - row_counts
    highest = np.maximum.reduceat(scores[:, grouped], starts, axis=1)
    total = np.add.reduceat(normal_scores(scores)[:, grouped], starts, axis=1)
    # Rounding keeps people with equal scores tied, in whatever order their rows were summed.
    return np.vstack([highest, (total / np.sqrt(row_counts)).round(9)])


def normal_scores(scores: np.ndarray) -> np.ndarray:
    """Replace scores with the normal quantiles of their ranks along the last axis, centred on 0."""
    normal = ndtri((rankdata(scores, axis=-1) - 0.5) / scores.shape[-1])
    return normal - normal.mean(axis=-1, keepdims=True)  # ties shift the mean, which would reward many rows
