"""What an audit of linked tables that found nothing could have seen: leaks are planted in each table and in a join."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from raytab.attacks import Attack
from raytab.attacks.lab import Lab
from raytab.attacks.linked.attacks import LinkedLinkage, LinkedSubsets
from raytab.attacks.linked.evidence import FEWEST_ROWS, ViewEvidence, database_of
from raytab.support.seeds import derive_rng
from raytab.tables import Table
from raytab.tables.linked.views import LinkedView, joins_tables, lookup_tables, views_of
from raytab.workflows.audit.planting import Leak, leaks_to_plant
from raytab.workflows.audit.sensitivity import PlantedLeak, Trial
from raytab.workflows.case import Case


@dataclass(frozen=True)
class _ViewTrial(Trial):
    """A trial in one view, whose scores are pooled and judged among all the candidates, as the linked attacks' are."""

    view: ViewEvidence
    everyone: np.ndarray  # the pretended label of each candidate, with rows in this view or not

    def by_person(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.view.pooled(scores)[-2:], self.everyone


def measure_linked_sensitivity(case: Case, variants: int, lab: Lab) -> list[PlantedLeak]:
    """Return the smallest detected leaks: near copies and one column in each table, and columns of a join together.

    `variants` is the number of scores that the audit's bounds are corrected for.
    """
    train = database_of(case.targets[0].members.table)
    lookups = lookup_tables(train)
    views = [view for view in views_of(train) if view.kind == "table" and view.table not in lookups]
    joined = [table for table in train.structure.owned[1:] if train.tables[table].schema.features]
    joined = [table for table in joined if joins_tables(train, table, lookups)]
    if joined:
        views.append(LinkedView("joined", max(joined, key=lambda table: len(train.tables[table]))))
    calls = []
    for view in views:
        if trial := _trial(case, view, variants):
            rows = trial.evidence.candidates
            leaks = (
                leaks_to_plant(rows)[:2]
                if view.kind == "table"
                else [_across_tables(rows, len(train.tables[view.table].schema.features))]
            )
            calls += [partial(_smallest_detected, trial, leak, view.table) for leak in leaks]
    return lab.gather(calls)


def _trial(case: Case, view: LinkedView, variants: int) -> _ViewTrial | None:
    own = ViewEvidence.of(case.challenges[0].evidence, view)
    if own is None:
        return None
    present, person = np.unique(own.person, return_inverse=True)
    labels = case.candidates.is_member.copy()
    rng = derive_rng(case.job.seed, "planted labels")
    for people in (present, np.setdiff1d(np.arange(own.people), present)):
        labels[people] = rng.permutation(labels[people])
    if len(present) < FEWEST_ROWS or not labels[present].any() or labels[present].all():
        return None
    training_rows = len(database_of(case.targets[0].members.table).tables[view.table])
    return _ViewTrial(own.rows, person, labels[present], variants, training_rows, own, labels)


def _across_tables(joined: Table, own_columns: int) -> Leak:
    """Return a leak of up to three columns, of both a table and its ancestors."""
    distinct = np.array([len(pd.unique(values)) for values in joined.values.T])
    own = np.argsort(-distinct[:own_columns], kind="stable")
    inherited = own_columns + np.argsort(-distinct[own_columns:], kind="stable")
    # The column with the most values would give the others away.
    own, inherited = (ranked[1:] if len(ranked) > 1 else ranked for ranked in (own, inherited))
    return Leak("across_tables", tuple(sorted([*own[:2].tolist(), *inherited[:1].tolist()])))


def _smallest_detected(trial: Trial, leak: Leak, table: str) -> PlantedLeak:
    attacks: Sequence[Attack] = [LinkedLinkage.on_rows] * (leak.kind == "near_copies") + [LinkedSubsets.on_rows]
    return trial.smallest_detected(leak, attacks).model_copy(update={"table": table})
