"""One view of linked tables as evidence about a single table, on which any attack or risk that needs no model runs."""

from dataclasses import dataclass

import numpy as np

from raytab.attacks.evidence import Evidence, Knowledge, Release
from raytab.support.errors import RunError
from raytab.support.seeds import derive_rng
from raytab.tables import Table
from raytab.tables.linked import LinkedTables, People
from raytab.tables.linked.views import LinkedView

FEWEST_ROWS = 4  # of each role, for a view to be attacked
_SCORED_ROWS = 100_000  # in one view, or so many for each person if that is more:
_SCORED_ROWS_EACH = 10
_REFERENCE_ROWS = (100, 30_000)  # as many as the release has, within these bounds


@dataclass(frozen=True)
class ViewEvidence:
    """The candidates' rows in one view, with the release's and the reference's."""

    rows: Evidence
    person: np.ndarray  # the candidate that each row belongs to
    people: int  # all the candidates, of whom some may have no row here
    origins: dict[str, str]  # for each of the view's columns, the user's column that it comes from

    @classmethod
    def of(cls, evidence: Evidence, view: LinkedView, most_rows: int | None = None) -> "ViewEvidence | None":
        """Return a view of the evidence, with its rows in random order, or None if it has too few to compare."""
        rng = derive_rng(evidence.seed, "view", view.name)
        people = len(evidence.candidates)
        candidates = view.of_people(database_of(evidence.candidates)).sampled(most_rows or scored_rows(people), rng)
        released = view.of_release(database_of(evidence.synthetic))
        released = released.take(rng.permutation(len(released)))
        reference = view.of_people(database_of(evidence.reference)).sampled(
            np.clip(len(released), *_REFERENCE_ROWS), rng
        )
        if not len(released) or min(len(candidates.rows), len(reference.rows)) < FEWEST_ROWS:
            return None
        target = Release(evidence.target.name, candidates.rows, released, None)
        rows = Evidence(target, evidence.seed, Knowledge(reference=reference.rows))
        return cls(rows, candidates.person, people, dict(zip(released.schema.names, candidates.origins, strict=True)))

    def pooled(self, scores: np.ndarray) -> np.ndarray:
        """Return what `pool_by_person` makes of the scores of this view's rows."""
        return pool_by_person(scores, self.person, self.people)


def pool_by_person(scores: np.ndarray, person: np.ndarray, people: int) -> np.ndarray:
    """Return 3 × people, from the scores of rows: each person's mean, their highest, and their sum ÷ √n.

    The highest finds one copied row among many, and the others a faint trace in all. Each is standardised among
    the people who have rows here. Those who have none get 0, which says nothing either way.
    """
    if not len(scores):
        return np.zeros((3, people))
    scores = scores - scores.mean()
    counts = np.bincount(person, minlength=people)
    present = counts > 0
    totals = np.bincount(person, scores, minlength=people)[present]
    highest = np.full(people, -np.inf)
    np.maximum.at(highest, person, scores)
    pooled = np.zeros((3, people))
    pooled[:, present] = standardised(
        np.array([totals / counts[present], highest[present], totals / np.sqrt(counts[present])])
    )
    # Rounding keeps people with equal scores tied, in whatever order their rows were summed.
    return pooled.round(9)


def standardised(scores: np.ndarray) -> np.ndarray:
    """Give the scores mean 0 and variance 1 along the last axis. Scores that are all equal become 0."""
    spread = scores.std(axis=-1, keepdims=True)
    return (scores - scores.mean(axis=-1, keepdims=True)) / np.where(spread > 1e-9, spread, np.inf)


def scored_rows(people: int) -> int:
    """Return the most rows that the attacks score in one view, for so many candidates."""
    return max(_SCORED_ROWS, _SCORED_ROWS_EACH * people)


def database_of(people: Table) -> LinkedTables:
    """Return the database that a table of people summarises."""
    if not isinstance(people, People):
        raise RunError("linked tables were expected, and this is a single table")
    return people.database
