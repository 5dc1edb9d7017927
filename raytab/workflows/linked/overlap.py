"""Whether the real databases of an audit are about different people."""

import itertools

import numpy as np
import pandas as pd

from raytab.metrics.checks.overlap import excess_overlap
from raytab.metrics.doubts import Doubt
from raytab.support.errors import InputError
from raytab.tables.identifiers import counts_rows, plain_text
from raytab.tables.io.loading import is_real
from raytab.tables.linked import ReconciledLinked
from raytab.tables.linked.views import lookup_tables, views_of
from raytab.workflows.linked.checks import spelt_like
from raytab.workflows.settings import MIN_ROWS

_TOLERATED_OVERLAP = 0.1
_MOSTLY = 0.9


def person_codes(tables: ReconciledLinked) -> dict[str, np.ndarray]:
    """Return a code for each person of each real database. Someone who is in two of them has the same code in both.

    Each database may number its people afresh. So equal keys mean the same person only if the rows that have them
    are nearly always equal too, as they are when a child table was split by row.
    """
    roles = [role for role in tables.databases if is_real(role)]
    starts = np.cumsum([0, *(len(tables.databases[role]) for role in roles)])
    codes = {role: np.arange(start, end) for role, (start, end) in zip(roles, itertools.pairwise(starts), strict=True)}
    structure = tables.databases["train"].structure
    read = tables.by_table[structure.root]
    key = structure.primary_keys[structure.root] or structure.links_to(structure.root)[0].parent_key
    names = spelt_like(key, read.identifiers["train"])
    if len(key) != len(names):
        return codes
    keys = {
        role: pd.DataFrame({name: plain_text(read.identifiers[role][name]) for name in sorted(names)}) for role in roles
    }
    for earlier, later in itertools.combinations(roles, 2):
        ours, theirs = keys[earlier].drop_duplicates(), keys[later]
        found = pd.MultiIndex.from_frame(ours).get_indexer(pd.MultiIndex.from_frame(theirs))
        second = np.flatnonzero(found >= 0)
        first = ours.index.to_numpy()[found[second]]
        rows = np.concatenate([read.tables[earlier].values[first], read.tables[later].values[second]])
        renumbered = counts_rows(ours.iloc[:, 0]) and counts_rows(theirs.iloc[:, 0])
        if len(second) and _same_people(rows, renumbered):
            codes[later][second] = codes[earlier][first]
    return codes


def _same_people(rows: np.ndarray, renumbered: bool) -> bool:
    """Say whether the first half of the rows describes the same people as the second, which has the same keys."""
    first, second = np.split(np.nan_to_num(rows, nan=np.inf), 2)
    equal = (first == second).all(axis=1).mean()
    by_chance = (first == np.roll(second, 1, axis=0)).all(axis=1).mean()
    return bool(equal > _MOSTLY and not (renumbered and by_chance > 0.5))


def check_distinct(tables: ReconciledLinked, codes: dict[str, np.ndarray]) -> list[Doubt]:
    """Refuse databases that are too small, or real ones that share many people under other keys. A few are a doubt."""
    train = tables.databases["train"]
    root = train.structure.root
    for role, database in tables.databases.items():
        if len(database) < MIN_ROWS:
            source = tables.by_table[root].sources[role]
            raise InputError(f"{source} has {len(database)} rows, and an audit needs {MIN_ROWS} or more")
    lookups = lookup_tables(train)
    # A root table may have too few columns to tell its people apart, so their other rows are compared too.
    views = [view for view in views_of(train) if view.kind not in ("joined", "summary") and view.table not in lookups]
    doubts = []
    for first, second in itertools.combinations(codes, 2):
        others = tables.databases[second].take(~np.isin(codes[second], codes[first]))
        for view in views:
            ours, theirs = view.of_release(tables.databases[first]), view.of_release(others)
            if min(len(ours), len(theirs)) < MIN_ROWS or not (overlap := excess_overlap(ours, theirs)):
                continue
            message = (
                f"The {second} and {first} databases share rows of '{view.table}', far more than duplicates explain. "
                "They must be about different people: split them with `raytab split --metadata`."
            )
            if view.table in train.structure.shared:
                message += f" If you did, some of its rows serve several people, so make '{view.table}' the --root."
            if overlap > _TOLERATED_OVERLAP:
                raise InputError(message)
            doubts.append(Doubt(code="shared_rows", title="the real databases share rows", message=message))
    return list({doubt.message: doubt for doubt in doubts}.values())
