"""Seeded splits of row numbers that never put one person on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng


@dataclass(frozen=True)
class Membership:
    """One model's training rows, and rows of other people that it never saw."""

    members: np.ndarray
    non_members: np.ndarray


def split_people(people: np.ndarray, sizes: Sequence[float], rng: np.random.Generator) -> list[np.ndarray]:
    """Split rows into shuffled parts of whole people, and return the row numbers of each part and of the rest.

    Each part has at least its size in rows, for as long as the rows last.
    """
    _, person = np.unique(people, return_inverse=True)
    turn = rng.permutation(person.max() + 1)[person]
    order = np.argsort(turn, kind="stable")
    ends = np.concatenate([[0], np.cumsum(np.bincount(turn))])
    cuts = [0]
    for size in sizes:
        cuts.append(ends[np.searchsorted(ends, min(cuts[-1] + size, len(people)))])
    return [rng.permutation(part) for part in np.split(order, cuts[1:])]


def split_population(
    people: np.ndarray, targets: int, members: int, non_members: int, attacker_rows: int, seed: int
) -> tuple[list[Membership], np.ndarray]:
    """Return disjoint rows for each target, and the attacker's rows.

    Targets have the first half of the population, or more if they need it. So the attacker's rows, and with
    them the shadows, stay the same when the targets change.
    """
    target_rows = targets * (members + non_members)
    reserved = max(target_rows, min(len(people) // 2, len(people) - attacker_rows))
    repeats = len(np.unique(people)) < len(people)
    # Larger parts spread a target's rows over more people.
    spread = reserved / target_rows if repeats else 1
    sizes = [members * spread, non_members * spread] * targets
    *parts, _, attacker = split_people(people, [*sizes, reserved - sum(sizes)], derive_rng(seed, "population"))
    if len(parts[-1]) < non_members or len(attacker) < attacker_rows:
        raise InputError(
            f"the population has {len(people):,} rows, too few for {targets} targets × ({members:,} members "
            f"+ {non_members:,} non-members) and {attacker_rows:,} rows for the attacker"
            f"{' when no person may be split' if repeats else ''}. Lower targets.count, targets.rows, "
            "targets.challenge or shadows.rows, or give more data."
        )
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [Membership(inside[:members], outside[:non_members]) for inside, outside in pairs], attacker


def shadow_split(people: np.ndarray, members: int, non_members: int, seed: int, index: int) -> Membership:
    """Return the rows for shadow `index`, which do not depend on how many shadows there are."""
    share = members / (members + non_members)
    inside, outside = split_people(people, [max(members, int(share * len(people)))], derive_rng(seed, "shadow", index))
    if not len(outside):
        raise InputError("the attacker's rows belong to too few people to hold any out of a shadow model")
    # Copies, or each shadow would keep a permutation of all the attacker's rows alive.
    return Membership(inside[:members].copy(), outside[:non_members].copy())
