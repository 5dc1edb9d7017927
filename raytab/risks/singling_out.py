"""Singling out: a condition that is taken from the release, and that one real person alone meets.

Fewer people meet a condition in a smaller table. So everyone, member or not, is placed in a table of as many people
as were trained on, which is drawn at random from the candidates.
"""

from dataclasses import dataclass

import numpy as np

from raytab.attacks import Evidence
from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.search import columns_of
from raytab.metrics.risks.attempts import Attempt
from raytab.risks.base import Risk
from raytab.risks.columns import names_of, varying_columns
from raytab.risks.links import SHORTLIST, Ranked, shortlists, weigh
from raytab.risks.subsets import keys_of, search_among
from raytab.support.seeds import derive_rng

_SUBSETS = 3  # of each kind
_MARGINS = {"wide_ranges": 0.0, "ranges": 2.0, "narrow_ranges": 6.0}  # in units of agreement
_MOST_CALIBRATING_ROWS = 4000


@dataclass(frozen=True)
class Matches:
    """For each candidate, the condition that they meet with the fewest others."""

    rivals: np.ndarray  # the other people who meet it; infinite if the candidate meets none
    confidence: np.ndarray


class SinglingOut(Risk):
    """Conditions of two kinds: equal to a synthetic row on some columns, or within ranges around one on all of them."""

    def attempts(self, evidence: Evidence) -> list[Attempt]:
        columns = varying_columns(evidence.candidates)
        if not columns:
            return []
        schema = evidence.candidates.schema
        people = evidence.people
        drawn = (evidence.training_people - 1) / max(people.max(), 1)  # the chance that a rival is in the table
        luck = derive_rng(evidence.seed, "singling out").random(people.max() + 1)[people]

        def attempt(attacker: str, used: list[int], matches: Matches) -> Attempt:
            alone = np.isfinite(matches.rivals) & (luck < (1 - drawn) ** matches.rivals)
            return Attempt(attacker, names_of(used, schema), alone, matches.confidence)

        attempts = [attempt(name, columns, matches) for name, matches in _within_ranges(evidence, columns).items()]
        for name, subset in _promising_subsets(evidence, columns).items():
            used = [columns[j] for j in columns_of(subset.views)]
            attempts.append(attempt(name, used, equal_on(subset, people)))
        return attempts


def _promising_subsets(evidence: Evidence, columns: list[int]) -> dict[str, Subset]:
    """Return the whole row, the subsets that the search chose, and the strongest single columns."""
    search = search_among(evidence, columns)
    exact = search.stack.exact_views()
    singles = sorted(exact, key=lambda view: -search.strengths[frozenset([view])])[:_SUBSETS]
    return {
        "equal_row": Subset.of(search.stack, *exact),
        **{f"equal_subset_{rank}": subset for rank, subset in enumerate(search.chosen()[:_SUBSETS], 1)},
        **{f"equal_value_{rank}": Subset.of(search.stack, view) for rank, view in enumerate(singles, 1)},
    }


def equal_on(subset: Subset, people: np.ndarray) -> Matches:
    """Match the candidates with the conditions "equal to this synthetic row on the subset"."""
    ours, theirs, keys = keys_of(subset)
    released = np.bincount(theirs, minlength=keys)[ours] > 0
    keys_of_people = np.unique(people * keys + ours) % keys
    meeting = np.bincount(keys_of_people, minlength=keys)[ours]
    return Matches(np.where(released, meeting - 1, np.inf), np.where(released, subset.scores(), -np.inf))


def _within_ranges(evidence: Evidence, columns: list[int]) -> dict[str, Matches]:
    """Match the conditions "agrees with this synthetic row better than any reference row does, by a margin"."""
    ranked = Ranked.of(evidence)
    reference = ranked.reference.take(slice(_MOST_CALIBRATING_ROWS))
    [usual] = shortlists(ranked.synthetic, reference, ranked.categorical, [columns])
    [nearest] = shortlists(ranked.synthetic, ranked.candidates, ranked.categorical, [columns])
    bar = weigh(ranked.synthetic, reference, usual, columns).max(axis=1, keepdims=True)
    lead = weigh(ranked.synthetic, ranked.candidates, nearest, columns) - bar
    return {name: _meeting(nearest, lead, margin, evidence.people) for name, margin in _MARGINS.items()}


def _meeting(nearest: np.ndarray, lead: np.ndarray, margin: float, people: np.ndarray) -> Matches:
    """`nearest` has conditions × candidates, of which those whose `lead` is over the margin meet the condition."""
    meets = lead > margin
    who = np.sort(np.where(meets, people[nearest], -1), axis=1)
    meeting = np.count_nonzero(np.diff(who, axis=1, prepend=-1), axis=1)
    # Where half of the shortlist meets a condition, there are likely to be more who are not on it.
    meets &= (meets.sum(axis=1) <= SHORTLIST // 2)[:, None] | (meeting == 1)[:, None]
    conditions, _ = np.nonzero(meets)
    rivals = np.full(len(people), np.inf)
    confidence = np.full(len(people), -np.inf)
    np.minimum.at(rivals, nearest[meets], meeting[conditions] - 1)
    np.maximum.at(confidence, nearest[meets], lead[meets])
    return Matches(rivals, confidence)
