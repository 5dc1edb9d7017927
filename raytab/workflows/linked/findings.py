"""What a result says about linked tables: which of them leak, in which views, and how well the links are kept."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from raytab.attacks.linked.attacks import OnViews, variant_views
from raytab.attacks.linked.evidence import database_of
from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.leakage.exposure import detects_leak
from raytab.metrics.leakage.roc import Roc
from raytab.metrics.quality.relational import RelationalQuality, measure_relational_quality
from raytab.support.settings import Record
from raytab.tables import Table
from raytab.tables.linked.names import table_of
from raytab.tables.linked.views import LinkedView, ViewKind, copy_views, lookup_tables
from raytab.workflows.leakage import Leakage
from raytab.workflows.linked.copies import LinkedCopies

TableRole = Literal["root", "owned", "personal", "lookup", "detached"]


class LinkedTable(Record):
    """One table's part in the database, and its size."""

    role: TableRole  # "personal" and "lookup" tables are shared: people's rows refer to them
    training_rows: int
    synthetic_rows: int


class ViewResult(Record):
    """What one view of the database gives away."""

    name: str
    kind: ViewKind
    table: str
    auc: float | None  # the highest among the linked attacks; None if none of them ran on this view
    leaks: bool  # whether that, or the exposure of a few members, is beyond chance for all views together
    copies: bool  # whether it holds more training rows verbatim than chance explains


class Linked(Record):
    """The part of a result that only linked tables have."""

    root: str
    tables: dict[str, LinkedTable]
    views: tuple[ViewResult, ...]
    leaking_tables: tuple[str, ...]
    quality: RelationalQuality | None


def describe_linked(leakage: Leakage, copies: LinkedCopies, synthetic: Table) -> Linked:
    """Return the linked part of a result. Sizes and quality are those of the first target, whose release is given."""
    case = leakage.case
    train, release = database_of(case.targets[0].members.table), database_of(synthetic)
    structure = train.structure
    roles: dict[str, TableRole] = dict.fromkeys(structure.tables, "detached")
    groups: dict[TableRole, Sequence[str]] = {
        "owned": structure.owned,
        "root": [structure.root],
        "personal": structure.shared,
        "lookup": lookup_tables(train),
    }
    roles |= {table: role for role, tables in groups.items() for table in tables}
    views = [_view_result(view, leakage, copies) for view in copy_views(train)]

    # A join or the summary leaks whenever one of its tables does, so those name a table only through its columns.
    own = [view for view in views if view.kind not in ("joined", "summary") and (view.leaks or view.copies)]
    leaking = [view.table for view in sorted(own, key=lambda view: -(view.auc or 0))]
    leaking += [table_of(name, structure.tables) for subset in leakage.leaking_subsets for name in subset.columns]
    leaking = leaking or [view.table for view in views if view.kind == "joined" and (view.leaks or view.copies)]
    return Linked(
        root=structure.root,
        tables={
            name: LinkedTable(
                role=role, training_rows=len(train.tables[name]), synthetic_rows=len(release.tables[name])
            )
            for name, role in roles.items()
        },
        views=tuple(views),
        leaking_tables=tuple(dict.fromkeys(leaking)),
        quality=measure_relational_quality(train, release, case.keys, case.job.seed) if case.job.quality else None,
    )


def _view_result(view: LinkedView, leakage: Leakage, copies: LinkedCopies) -> ViewResult:
    case, people = leakage.case, leakage.people
    is_own = np.array([own == view for own in variant_views(database_of(case.reference))])
    attacks = [name for name in people.forward if isinstance(case.selection.planned[name], OnViews)]
    # With several releases, the variants come round again for each.
    scores = [people.forward[name][np.resize(is_own, len(people.forward[name]))] for name in attacks]
    variants = np.vstack([np.empty((0, len(people.is_member))), *scores])
    return ViewResult(
        name=view.name,
        kind=view.kind,
        table=view.table,
        auc=max((Roc.of(variant, people.is_member).auc for variant in variants), default=None),
        leaks=detects_leak(variants, people.is_member, 2 * people.variants, SIGNIFICANCE / people.variants),
        copies=view in copies.by_view and copies.by_view[view].excess,
    )
