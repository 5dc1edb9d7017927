"""Risks among a few people, which an average hides: those of the most confident guesses, and rare subgroups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import hypergeom

from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.leakage.success import bonferroni_tail
from raytab.metrics.risks.attempts import Attempt
from raytab.metrics.risks.rates import Counts
from raytab.tables import Table

CONFIDENT = "the most confident guesses"
_FEWEST_PEOPLE = 16
_CONTROLS = 400  # non-members, where the most confident guesses are about too few
_RARE_SHARE = 0.1
_TAIL_SHARES = (0.02, 0.1)
_LEAST_Z = 2  # a subgroup below this cannot have a lower bound above 0, so none is computed
Subgroup = tuple[str, np.ndarray]  # a description that holds no cell value, and the numbers of its people


@dataclass(frozen=True)
class Comparisons:
    """Members against non-members, among several sets of people. Each list has one entry for each comparison."""

    attempt: np.ndarray  # its position among the attempts
    among: list[str]
    people: list[np.ndarray]
    counts: Counts
    low: np.ndarray


def among_the_confident(attempts: Sequence[Attempt], is_member: np.ndarray) -> Comparisons:
    """Compare the sides among the 16, 32, 64 and so on people about whom each attacker is surest.

    A release that copies a few people makes the attacker sure about members alone, which leaves nobody to compare
    with. Only where that is beyond chance, the control is the non-members about whom the attacker is surest.
    """
    positions, people, within, controls = [], [], [], []
    for position, attempt in enumerate(attempts):
        if attempt.confidence is None:
            continue
        # People are numbered at random, which breaks ties.
        order = np.argsort(-attempt.confidence, kind="stable").astype(np.int32)
        answered = min(int((attempt.confidence > -np.inf).sum()), len(order) // 2)
        sizes = _FEWEST_PEOPLE * 2 ** np.arange(32)
        right, member = attempt.success[order], is_member[order]
        control = right[~member][: min(_CONTROLS, (np.count_nonzero(~member) + 1) // 2)]
        for size in np.unique(np.minimum(sizes, answered)) if answered >= _FEWEST_PEOPLE else ():
            members = np.count_nonzero(member[:size])
            hits = np.count_nonzero(right[:size] & member[:size])
            positions.append(position)
            people.append(order[:size])
            within.append((hits, members, np.count_nonzero(right[:size]) - hits, size - members))
            controls.append((np.count_nonzero(control), len(control)))
    hits, members, control_hits, non_members = np.array(within).reshape(-1, 4).T
    wider_hits, wider = np.array(controls).reshape(-1, 2).T

    # With no leak, half of the false alarms may come from the test for crowding, and half from the comparisons.
    tail = SIGNIFICANCE / (2 * max(len(positions), 1))
    crowded = hypergeom.sf(members - 1, len(is_member), is_member.sum(), members + non_members) < tail
    widened = crowded & (non_members < wider)
    counts = Counts.of(hits, members, *np.where(widened, [wider_hits, wider], [control_hits, non_members]))
    tails = np.where(crowded, bonferroni_tail(max(crowded.sum(), 1)), tail)
    kept = np.flatnonzero((counts.members > 0) & (counts.non_members > 0))
    counts = counts.take(kept)
    return Comparisons(
        np.array(positions, dtype=int)[kept],
        [CONFIDENT] * len(kept),
        [people[index] for index in kept],
        counts,
        counts.lower_bound(tails[kept]),
    )


def among_subgroups(success: np.ndarray, is_member: np.ndarray, subgroups: Sequence[Subgroup]) -> Comparisons:
    """Return the comparisons within a subgroup whose lower bound is above 0. `success` has attempts × people."""
    everyone = np.concatenate([np.zeros(0, dtype=int), *(people for _, people in subgroups)])
    starts = np.cumsum([0, *(len(people) for _, people in subgroups)])
    sides = []
    for side in (is_member, ~is_member):
        marks = sparse.csr_array((side[everyone].astype(np.float32), everyone, starts), (len(subgroups), len(side)))
        sides += [marks @ success.T.astype(np.float32), marks.sum(axis=1)[:, None]]
    counts = Counts.of(*sides)
    tail = SIGNIFICANCE / max(counts.members.size, 1)
    likely = (counts.z_score() > _LEAST_Z) & (counts.members > 0) & (counts.non_members > 0)
    low = counts.take(likely).lower_bound(tail)
    groups, positions = (index[low > 0] for index in np.nonzero(likely))
    return Comparisons(
        positions,
        [subgroups[group][0] for group in groups],
        [subgroups[group][1] for group in groups],
        counts.take(likely).take(low > 0),
        low[low > 0],
    )


def rare_subgroups(table: Table, person: np.ndarray) -> list[Subgroup]:
    """Return the people with each rare label, with a missing number, and at each end of each number's range."""
    subgroups = []
    for column, values in zip(table.schema.features, table.values.T, strict=True):
        masks = []
        if column.categorical:
            counts = np.bincount(values.astype(int))
            rare = np.flatnonzero((counts >= _FEWEST_PEOPLE) & (counts <= _RARE_SHARE * len(values)))
            masks += [("a rare label", values == code) for code in rare]
        else:
            masks.append(("no value", np.isnan(values)))
            present = np.sort(values[~np.isnan(values)])
            for count in (int(share * len(present)) for share in _TAIL_SHARES if len(present)):
                masks += [("a low value", values < present[count]), ("a high value", values > present[-1 - count])]
        for kind, mask in masks:
            people = np.unique(person[mask])
            if _FEWEST_PEOPLE <= len(people) <= person.max() // 2:
                subgroups.append((f"people with {kind} of '{column.name}'", people))
    return subgroups
