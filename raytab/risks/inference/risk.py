"""The inference risk: which secrets are attacked, by whom, and when a guess is right."""

from collections.abc import Iterator

import numpy as np
from pydantic import PositiveFloat

from raytab.attacks import Evidence
from raytab.metrics.risks.attempts import Attempt
from raytab.risks.base import Risk
from raytab.risks.columns import Names, find_columns, names_of, same_value, varying_columns
from raytab.risks.inference.guesses import Guesses, Questions
from raytab.risks.inference.lookups import equal_rows, nearest_ranks, nearest_rows
from raytab.risks.inference.reconstruction import reconstruct
from raytab.risks.inference.trees import boosted_trees
from raytab.support.errors import InputError
from raytab.tables import Table

_LEAST_MISS_RATE_OF_A_NAMED_SECRET = 0.01


class Inference(Risk):
    """Several attackers guess each secret from the known columns."""

    secret: Names = ()  # by default, each column that is not known
    known: Names = ()  # by default, every column but the secret
    tolerance: PositiveFloat = 0.1  # how far off a number may be, as a share of its mean distance from its median

    def check(self, candidates: Table) -> None:
        schema = candidates.schema
        varying = varying_columns(candidates)
        secrets = find_columns(self.secret, schema, "secret")
        known = find_columns(self.known, schema, "known")
        for secret, name in zip(secrets, names_of(secrets, schema), strict=True):
            if secret in known:
                raise InputError(f"secret: the column '{name}' is also among the known columns. Take it out of one.")
            if secret not in varying:
                raise InputError(f"secret: the column '{name}' is constant, so there is nothing to infer")
        if known and set(known).isdisjoint(varying):
            names = ", ".join(f"'{name}'" for name in names_of(known, schema))
            raise InputError(f"known: {names} has the same value for everyone, so it says nothing about a person")
        if known and not secrets and set(known).issuperset(varying):
            raise InputError("known: every column that varies is known, so none is left to be the secret")

    @property
    def least_miss_rate(self) -> float:
        # Whoever names a secret cares about it even if it can be guessed for most people, as a rare disease can.
        return _LEAST_MISS_RATE_OF_A_NAMED_SECRET if self.secret else super().least_miss_rate

    def attempts(self, evidence: Evidence) -> list[Attempt]:
        candidates = evidence.candidates
        questions = self._questions(candidates)
        if not questions:
            return []
        attempts = []
        for attacker, secret, guesses in _guess(evidence, questions):
            columns = names_of([secret], candidates.schema)
            known = names_of(questions[secret], candidates.schema) if self.known else ()
            for suffix, right in self._right(guesses, candidates, secret).items():
                attempts.append(Attempt(attacker + suffix, columns, right, guesses.confidence, known))
        return attempts

    def _questions(self, candidates: Table) -> Questions:
        varying = varying_columns(candidates)
        known = find_columns(self.known, candidates.schema, "known")
        secrets = find_columns(self.secret, candidates.schema, "secret") or [j for j in varying if j not in known]
        useful = [j for j in varying if j in known or not known]
        questions = {secret: [j for j in useful if j != secret] for secret in secrets if secret in varying}
        return {secret: given for secret, given in questions.items() if given}

    def _right(self, guesses: Guesses, candidates: Table, secret: int) -> dict[str, np.ndarray]:
        """Mark the right guesses. A number is judged twice: within the tolerance, and, under a suffix, exactly."""
        column = candidates.schema.features[secret]
        truth = candidates.values[:, secret]
        precision = float if column.whole else np.float32  # as a release may have been stored
        with np.errstate(over="ignore"):
            equal = same_value(guesses.values.astype(precision), truth.astype(precision))
        if column.categorical:
            return {"": equal}
        present = truth[~np.isnan(truth)]
        reach = self.tolerance * np.abs(present - np.median(present)).mean()
        close = equal | (np.abs(guesses.values - truth) <= reach)
        # Few non-members' numbers are guessed exactly, so that shows a leak which the tolerance would drown.
        can_differ = guesses.exact and not (column.whole and reach < 1)
        return {"": close, "_exact": equal} if can_differ else {"": close}


def _guess(evidence: Evidence, questions: Questions) -> Iterator[tuple[str, int, Guesses]]:
    """Yield each attacker's name, a secret, and the guesses at it."""
    nearest = nearest_rows(evidence, questions)
    by_attacker = {
        "nearest_rows": nearest,
        "nearest_ranks": nearest_ranks(evidence, questions),
        "boosted_trees": boosted_trees(evidence, questions),
        "reconstruction": reconstruct(evidence, questions),
    }
    for attacker, by_secret in by_attacker.items():
        for secret, guesses in by_secret.items():
            yield attacker, secret, guesses
    yield from equal_rows(evidence, questions, nearest)
