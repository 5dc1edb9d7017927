"""The copy check, in every view of linked tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from raytab.attacks.linked.evidence import database_of
from raytab.metrics.checks.copies import Compared, Copies, RowKeys, check_copies
from raytab.metrics.doubts import Doubt
from raytab.tables import Table
from raytab.tables.linked.views import LinkedView, copy_views
from raytab.workflows.case import Case, Target


@dataclass(frozen=True)
class LinkedCopies:
    """What the copy check found in each view."""

    by_view: dict[LinkedView, Copies]

    @property
    def excess(self) -> list[LinkedView]:
        """The tables that have too many copies, most first. If none has, the first other view that has."""
        views = [view for view, copies in self.by_view.items() if copies.excess]
        tables = [view for view in views if view.kind == "table"]
        return sorted(tables, key=lambda view: -self.by_view[view].train_rows) or views[:1]

    @property
    def clearest(self) -> LinkedView:
        """The view that speaks for the release."""
        return next(iter(self.excess), None) or min(self.by_view, key=lambda view: self.by_view[view].p_value)

    def doubts(self) -> list[Doubt]:
        """Return a doubt for each view in `excess`."""
        return [self.by_view[view].doubt() for view in self.excess]

    def copied(self, target: Target, synthetic: Table) -> np.ndarray:
        """Mark the members, and then the non-members, of whom the release has a row in the clearest view."""
        view = self.clearest
        column = self.by_view[view].except_column
        released = RowKeys(view.of_release(database_of(synthetic))).without(column)
        masks = []
        for side in (target.members, target.non_members):
            real = view.of_people(database_of(side.table))
            found = np.isin(RowKeys(real.rows).without(column), released)
            masks.append(np.bincount(real.person[found], minlength=len(side)) > 0)
        return np.concatenate(masks)


def check_linked_copies(case: Case, released: Sequence[Table]) -> LinkedCopies:
    """Look for every real row of every view in its release. The p-values are corrected for the number of views."""
    views = copy_views(database_of(case.reference))
    by_view = {}
    for view in views:
        each = (_compared(view, target, rows) for target, rows in zip(case.targets, released, strict=True))
        compared = [own for own in each if len(own.train) and len(own.synthetic)]
        if compared:
            copies = check_copies(compared, tests=len(views), derived=view.kind not in ("table", "summary"))
            by_view[view] = copies.model_copy(update={"view": view.name})
    return LinkedCopies(by_view)


def _compared(view: LinkedView, target: Target, synthetic: Table) -> Compared:
    train, holdout = (view.of_people(database_of(side.table)) for side in (target.members, target.unseen))
    people = np.concatenate([target.members.people[train.person], target.unseen.people[holdout.person]])
    return Compared(train.rows, holdout.rows, view.of_release(database_of(synthetic)), people)
