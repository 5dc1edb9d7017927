"""What a risk hands back: for each of its attackers, the candidates on whom it succeeded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Attempt:
    """One attacker's try at every candidate.

    Attributes:
        attacker: The attacker's name.
        columns: The names of the columns that a success reveals, such as the secret.
        success: True or False for each candidate.
        confidence: For each candidate, higher where the attacker is surer, and minus infinity where it would
            abstain. It must not depend on what the attacker is trying to learn.
        known: The names of the columns that the attacker was given, if they are worth reporting.
    """

    attacker: str
    columns: tuple[str, ...]
    success: np.ndarray
    confidence: np.ndarray | None = None
    known: tuple[str, ...] = ()

    def of_people(self, person: np.ndarray) -> "Attempt":
        """Return one outcome for each person: that of the row about which the attacker is surest.

        With no confidence, a success on any of a person's rows counts. `person` numbers each row's person from 0.
        """
        preference = self.success if self.confidence is None else self.confidence
        rows = np.argsort(person, kind="stable") if person.max() + 1 == len(person) else _best_rows(preference, person)
        confidence = None if self.confidence is None else self.confidence[rows]
        return replace(self, success=self.success[rows], confidence=confidence)


def _best_rows(preference: np.ndarray, person: np.ndarray) -> np.ndarray:
    return np.lexsort((preference, person))[np.cumsum(np.bincount(person)) - 1]


def join_targets(targets: Sequence[Sequence[Attempt]], people: Sequence[int]) -> list[Attempt]:
    """Join the attempts on several targets, which have so many `people` each.

    An attacker's attempts are paired by their columns. One that makes a single attempt on each target may have
    chosen other columns on each, and is joined all the same. It fails on a target where it made no attempt.
    """
    repeated = {name for own in targets for name, count in Counter(a.attacker for a in own).items() if count > 1}
    parts: dict[tuple[object, ...], dict[int, Attempt]] = {}
    for target, attempts in enumerate(targets):
        seen: Counter[tuple[object, ...]] = Counter()
        for attempt in attempts:
            key = (attempt.attacker, attempt.columns if attempt.attacker in repeated else None)
            seen[key] += 1
            parts.setdefault((*key, seen[key]), {})[target] = attempt
    return [_joined(by_target, people) for by_target in parts.values()]


def _joined(by_target: dict[int, Attempt], people: Sequence[int]) -> Attempt:
    starts = np.cumsum([0, *people])
    success = np.zeros(starts[-1], dtype=bool)
    confidence = np.full(starts[-1], -np.inf, dtype=np.float32)
    for target, attempt in by_target.items():
        own = slice(starts[target], starts[target + 1])
        success[own] = attempt.success
        if attempt.confidence is not None:
            confidence[own] = attempt.confidence
    attempts = list(by_target.values())
    return Attempt(
        attacker=attempts[0].attacker,
        columns=tuple(dict.fromkeys(name for attempt in attempts for name in attempt.columns)),
        success=success,
        confidence=None if attempts[0].confidence is None else confidence,
        known=tuple(dict.fromkeys(name for attempt in attempts for name in attempt.known)),
    )
