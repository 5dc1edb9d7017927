"""The real rows that the attacks score. They are drawn here alone, once for each target, and by whole person."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from raytab.metrics.doubts import SIGNIFICANCE, Doubt
from raytab.support.caching import cached_property
from raytab.support.seeds import derive_rng
from raytab.tables import Table
from raytab.workflows.settings import MIN_ROWS

_STRATA_PER_DOUBLING = 8  # so row counts up to 12 have a stratum each
_ENOUGH_PAIRS = 30  # to speak for the members with about as many rows who were left out
_TOLERATED_UNMATCHED = 9  # people, or this share of the members who are scored if that is fewer:
_TOLERATED_UNMATCHED_SHARE = 0.05


@dataclass(frozen=True)
class Rows:
    """Real rows, each with its place in the user's table, counted from 0, and a code for its person."""

    table: Table
    places: np.ndarray
    people: np.ndarray

    @classmethod
    def of(cls, table: Table, people: np.ndarray) -> "Rows":
        """Return all of a table's rows, in the user's order."""
        return cls(table, np.arange(len(table)), people)

    def __len__(self) -> int:
        return len(self.table)

    def take(self, rows: np.ndarray | slice) -> "Rows":
        """Return the rows that an array of positions, a mask or a slice selects."""
        return Rows(self.table.take(rows), self.places[rows], self.people[rows])

    def shuffled(self, rng: np.random.Generator) -> "Rows":
        """Return the same rows in random order."""
        return self.take(rng.permutation(len(self)))


@dataclass(frozen=True)
class Candidates:
    """Members and non-members in random order. Every array has one entry for each row."""

    table: Table
    person: np.ndarray  # numbered from 0 in order of appearance, so a number says nothing of membership
    group: np.ndarray  # the person's code in the user's tables, which follows file order and so is a label
    is_member: np.ndarray
    source_row: np.ndarray  # in the user's table, counted from 1
    unmatched: int | None = None  # if people were matched by row count, the members with too few matches

    @classmethod
    def concat(cls, parts: Sequence["Candidates"]) -> "Candidates":
        """Join several targets' candidates, who are all different people."""
        offsets = np.cumsum([0, *(part.people for part in parts)])
        return cls(
            Table.concat([part.table for part in parts]),
            np.concatenate([part.person + offset for part, offset in zip(parts, offsets, strict=False)]),
            np.concatenate([part.group for part in parts]),
            np.concatenate([part.is_member for part in parts]),
            np.concatenate([part.source_row for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.table)

    @property
    def people(self) -> int:
        """The number of people."""
        return len(self.first_rows)

    @cached_property
    def first_rows(self) -> np.ndarray:
        """The position of each person's first row, which stands for them in a table of rows."""
        return np.unique(self.person, return_index=True)[1]

    def doubts(self) -> list[Doubt]:
        """Return a doubt if many members could not be scored for want of non-members like them."""
        members = self.is_member[self.first_rows].sum()
        if (self.unmatched or 0) <= min(_TOLERATED_UNMATCHED, _TOLERATED_UNMATCHED_SHARE * members):
            return []
        message = (
            f"{self.unmatched:,} training people could not be compared, because few or no holdout people have about "
            "as many rows. Split the tables by person, at random."
        )
        return [Doubt(code="unmatched_people", title="some members have no comparable non-members", message=message)]


def draw_candidates(members: Rows, non_members: Rows, most_rows: int, seed: int, target: str) -> Candidates:
    """Draw whole people from two shuffled sets of rows, up to `most_rows` rows of each.

    A person with more rows has more chances of a high score. So if the two sides differ in rows per person, they
    are first matched on that number.
    """
    sides = [members, non_members]
    matched, unmatched = _match_row_counts(members, non_members)
    if min(len(np.unique(side.people)) for side in matched) < MIN_ROWS:
        unmatched = None  # too few are alike to compare, which the shift check will report
    else:
        sides = matched
    inside, outside = (_first_people(side, most_rows) for side in sides)

    # The order must betray no label.
    order = np.argsort(derive_rng(seed, "candidates", target).permutation(len(inside) + len(outside)))
    group = np.concatenate([inside.people, outside.people])[order]
    return Candidates(
        table=Table.concat([inside.table, outside.table]).take(order),
        person=pd.factorize(group)[0],
        group=group,
        is_member=order < len(inside),
        source_row=np.concatenate([inside.places, outside.places])[order] + 1,
        unmatched=unmatched,
    )


def _people_in_turn(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the people of shuffled rows in random order, and each one's number of rows.

    A person's turn is the position of one fixed row of theirs. Their earliest position would favour frequent people.
    """
    by_place = np.argsort(rows.places)
    people, first, counts = np.unique(rows.people[by_place], return_index=True, return_counts=True)
    turn = np.argsort(by_place[first])
    return people[turn], counts[turn]


def _first_people(rows: Rows, most_rows: int) -> Rows:
    people, counts = _people_in_turn(rows)
    fitting = np.count_nonzero(np.cumsum(counts) <= most_rows)
    return rows.take(np.isin(rows.people, people[: max(fitting, MIN_ROWS)]))


def _match_row_counts(members: Rows, non_members: Rows) -> tuple[list[Rows], int | None]:
    """Keep equally many people of each row count on both sides, if the counts differ by more than chance.

    The second result counts the members who were left out while too few people like them were kept. It is None
    if nobody was left out.
    """
    sides = [members, non_members]
    people, counts = zip(*map(_people_in_turn, sides), strict=True)
    if ks_2samp(*counts, method="asymp").pvalue >= SIGNIFICANCE:
        return sides, None
    strata = [(_STRATA_PER_DOUBLING * np.log2(own)).round().astype(int) for own in counts]
    size = max(own.max() for own in strata) + 1
    pairs = np.minimum(*(np.bincount(own, minlength=size) for own in strata))
    chosen = [pd.Series(own).groupby(own).cumcount().to_numpy() < pairs[own] for own in strata]
    kept = [side.take(np.isin(side.people, own[mask])) for side, own, mask in zip(sides, people, chosen, strict=True)]

    size_class = np.log2(counts[0]).astype(int)  # 1 row, 2 to 3, 4 to 7 and so on
    pairs_in_class = np.bincount(size_class, weights=chosen[0])
    return kept, int(np.count_nonzero(~chosen[0] & (pairs_in_class[size_class] < _ENOUGH_PAIRS)))
