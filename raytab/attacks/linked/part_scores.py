"""From features of rows, under each network of a ClavaDDPM, to a score for each person.

One logistic regression for each network scores its rows. A second weighs the networks, from each person's pooled
scores, so that a table that leaks is not drowned by many that do not.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.linear_model import LogisticRegression

from raytab.attacks.linked.evidence import pool_by_person
from raytab.generators.clavaddpm.labels import Part

_MOST_ROWS = 30_000  # that one network's regression learns from
_ROW_LOOSENESS = 0.01  # each regression's C
_PERSON_LOOSENESS = 0.1


@dataclass(frozen=True)
class PartRows:
    """The rows that were probed under one network."""

    features: np.ndarray  # rows × features
    base_score: np.ndarray  # a membership score that needs no learning
    person: np.ndarray

    def take(self, rows: np.ndarray) -> "PartRows":
        """Return the rows that a mask or an array of positions selects."""
        return PartRows(self.features[rows], self.base_score[rows], self.person[rows])


@dataclass(frozen=True)
class Probed:
    """The probed rows of some people. A network under which they have no rows is left out."""

    people: int
    parts: Mapping[Part, PartRows]

    def take(self, people: np.ndarray) -> "Probed":
        """Return the people that a mask selects."""
        position = np.cumsum(people) - 1
        kept = {part: rows.take(people[rows.person]) for part, rows in self.parts.items()}
        parts = {part: PartRows(rows.features, rows.base_score, position[rows.person]) for part, rows in kept.items()}
        return Probed(int(people.sum()), {part: rows for part, rows in parts.items() if len(rows.person)})

    @staticmethod
    def concat(each: Sequence["Probed"]) -> "Probed":
        """Return several sets of people as one."""
        starts = np.cumsum([0, *(probed.people for probed in each)])
        parts = {}
        for part in dict.fromkeys(part for probed in each for part in probed.parts):
            own = [
                (probed.parts[part], start)
                for probed, start in zip(each, starts[:-1], strict=True)
                if part in probed.parts
            ]
            parts[part] = PartRows(
                np.concatenate([rows.features for rows, _ in own]),
                np.concatenate([rows.base_score for rows, _ in own]),
                np.concatenate([rows.person + start for rows, start in own]),
            )
        return Probed(int(starts[-1]), parts)


@dataclass(frozen=True)
class PersonScorer:
    """Both stages of regression."""

    row_weights: Mapping[Part, np.ndarray]
    person_weights: np.ndarray

    @classmethod
    def fit(cls, probed: Probed, is_member: np.ndarray) -> Self:
        """Learn from people whose membership is known."""
        # The second stage learns from scores that the first gave to other people than its own. Otherwise it would
        # trust most the networks that have the fewest rows.
        half = np.arange(probed.people) % 2 == 0
        sides = []
        for side in (half, ~half):
            weights = _fit_rows(probed, probed.take(~side), is_member[~side])
            sides.append(_person_features(probed.take(side), weights))
        features = np.concatenate(sides)
        labels = np.concatenate([is_member[half], is_member[~half]])
        return cls(_fit_rows(probed, probed, is_member), _regress(features, labels, _PERSON_LOOSENESS))

    def score(self, probed: Probed) -> np.ndarray:
        """Return a score for each person, higher for a likelier member."""
        return _person_features(probed, self.row_weights) @ self.person_weights


def unlearned_score(probed: Probed) -> np.ndarray:
    """Return the sum, over the networks, of each person's pooled base scores."""
    pooled = (pool_by_person(rows.base_score, rows.person, probed.people) for rows in probed.parts.values())
    return sum((scores.mean(axis=0) for scores in pooled), np.zeros(probed.people))


def _fit_rows(everyone: Probed, known: Probed, is_member: np.ndarray) -> dict[Part, np.ndarray]:
    """Return weights for the features of each of `everyone`'s networks, which are 0 if `known` has no rows there."""
    weights = {part: np.zeros(rows.features.shape[1]) for part, rows in everyone.parts.items()}
    for part, rows in known.parts.items():
        stride = 1 + len(rows.person) // _MOST_ROWS
        weights[part] = _regress(rows.features[::stride], is_member[rows.person[::stride]], _ROW_LOOSENESS)
    return weights


def _person_features(probed: Probed, weights: Mapping[Part, np.ndarray]) -> np.ndarray:
    """Return people × features: under each network of `weights`, the pooled learned scores and base scores."""
    features = [unlearned_score(probed)[None] / max(len(weights), 1)]
    for part, own in weights.items():
        rows = probed.parts.get(part, PartRows(np.empty((0, len(own))), np.empty(0), np.empty(0, dtype=int)))
        for scores in (rows.features @ own, rows.base_score):
            features.append(pool_by_person(scores, rows.person, probed.people))
    return np.vstack(features).T


def _regress(features: np.ndarray, is_member: np.ndarray, looseness: float) -> np.ndarray:
    """Return the weights of a logistic regression, or zeros if there are no members or no others to learn from."""
    if is_member.all() or not is_member.any():
        return np.zeros(features.shape[1])
    return LogisticRegression(C=looseness, solver="newton-cholesky").fit(features.astype(float), is_member).coef_[0]
