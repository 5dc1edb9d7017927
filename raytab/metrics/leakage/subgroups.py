"""The worst case within parts of the people, where a leak could hide from the average over all."""

from collections.abc import Mapping

import numpy as np

from raytab.metrics.leakage.people import PersonScores
from raytab.metrics.leakage.success import Success, highest, measure_attacks

_FEWEST_A_SIDE = 2


class Subgroup(Success):
    """The worst case among some people. The bounds hold for all attacks and all such subgroups together."""

    attack: str
    members: int
    non_members: int


def measure_subgroups(scores: PersonScores, group: np.ndarray, levels: Mapping[str, float]) -> dict[int, Subgroup]:
    """Measure each value of `group`, which has one for each person, if it has members and non-members."""
    grouped = np.argsort(group, kind="stable")
    values, starts = np.unique(group[grouped], return_index=True)
    subgroups = {}
    for value, people in zip(values, np.split(grouped, starts[1:]), strict=True):
        own = scores.take(people)
        if min(own.members, own.non_members) < _FEWEST_A_SIDE:
            continue
        attacks = measure_attacks(own, levels, len(values))
        subgroups[int(value)] = Subgroup(
            **dict(highest(attacks.values())),
            attack=max(attacks, key=lambda name: attacks[name].auc),
            members=own.members,
            non_members=own.non_members,
        )
    return subgroups


def measure_by_row_count(
    scores: PersonScores, row_counts: np.ndarray, levels: Mapping[str, float]
) -> dict[str, Subgroup]:
    """Measure people with 1 row, with 2 to 3, with 4 to 7, and so on. The keys read "1", "2-3" and "4-7"."""
    subgroups = measure_subgroups(scores, np.log2(row_counts).astype(int), levels)
    return {f"{2**power}-{2 ** (power + 1) - 1}" if power else "1": found for power, found in subgroups.items()}


def row_count_title(rows: str) -> str:
    """Return the words for a key of `measure_by_row_count`, such as "people with 2-3 rows"."""
    return f"people with {rows} row{'s' * (rows != '1')}"
