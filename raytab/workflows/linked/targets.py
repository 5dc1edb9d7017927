"""Making a `Target` of linked tables. Its tables are `People`: a summary row for each person, with the database."""

from dataclasses import dataclass, replace

import numpy as np

from raytab.attacks.evidence import Knowledge
from raytab.engine.lab import BaseLab
from raytab.generators import Denoising
from raytab.generators.specs import ModelSpec
from raytab.support.seeds import derive_rng
from raytab.tables.linked import LinkedTables, People
from raytab.workflows.candidates import Rows, draw_candidates
from raytab.workflows.case import Case, PendingRelease, Target


@dataclass(frozen=True)
class Cohort:
    """Real people, each with their place in the user's root table, counted from 0, and a code for them."""

    database: LinkedTables
    places: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, database: LinkedTables, codes: np.ndarray | None = None) -> "Cohort":
        """Return all of a database's people, in the user's order. By default their codes are their places."""
        places = np.arange(len(database))
        return cls(database, places, places if codes is None else codes)

    def __len__(self) -> int:
        return len(self.database)

    def take(self, people: np.ndarray | slice) -> "Cohort":
        """Return the people that distinct positions, a mask or a slice select."""
        return Cohort(self.database.take(people), self.places[people], self.codes[people])

    def rows(self) -> Rows:
        """Return the people's summary rows."""
        return Rows(People.of(self.database), self.places, self.codes)


def linked_target(
    name: str,
    members: Cohort,
    non_members: Cohort,
    release: LinkedTables | PendingRelease,
    most: int,
    seed: int,
    model: ModelSpec | Denoising | None = None,
) -> Target:
    """Return a target whose candidates are up to `most` people of each side, who must be in random order.

    The `Case` that holds it takes `People.of(database)` as its reference.
    """
    inside, outside = members.rows(), non_members.rows()
    candidates = draw_candidates(inside, outside, most, seed, name)
    position = np.empty(len(candidates), dtype=int)
    for side, cohort, start in ((candidates.is_member, members, 0), (~candidates.is_member, non_members, len(members))):
        order = np.argsort(cohort.places)
        position[side] = start + order[np.searchsorted(cohort.places[order], candidates.source_row[side] - 1)]
    scored = LinkedTables.concat([members.database, non_members.database]).take(position)
    candidates = replace(candidates, table=People.of(scored))
    pending = release if isinstance(release, PendingRelease) else None
    synthetic = released_people(release if isinstance(release, LinkedTables) else scored.take(slice(0)), seed)
    return Target(name, inside, outside, candidates, synthetic, model, outside.table, outside, Knowledge(), pending)


def released_people(release: LinkedTables, seed: int) -> People:
    """Return a release with every table in random order. Rows that belong to nobody stay."""
    rng = derive_rng(seed, "order", "synthetic")
    return People.of(release.with_rows({name: rng.permutation(len(rows)) for name, rows in release.tables.items()}))


def with_releases(case: Case, lab: BaseLab) -> Case:
    """Return the case with the synthetic databases that were pending. `lab` must have built its plan."""
    if not any(target.pending for target in case.targets):
        return case
    targets = []
    for target in case.targets:
        if target.pending and not len(target.synthetic):
            lab.require(target.pending.specs)
            target = replace(target, synthetic=released_people(target.pending.assemble(lab), case.job.seed))
        targets.append(target)
    return replace(case, targets=targets)
