"""The IDs and text of linked tables, as the `identifiers` attack takes them."""

import numpy as np
import pandas as pd

from raytab.attacks.evidence import Identifiers
from raytab.tables import Reconciled, Table
from raytab.tables.linked import NO_ROW, ReconciledLinked
from raytab.tables.linked.views import references
from raytab.workflows.audit.side_columns import text_of
from raytab.workflows.candidates import Candidates


def linked_identifiers(
    tables: ReconciledLinked, singles: dict[str, Reconciled], candidates: Candidates
) -> Identifiers | None:
    """Return the text in all the candidates' rows and anywhere in the release, or None if either has none."""
    train = tables.databases["train"]
    own: dict[str, pd.Series] = {}
    owners: dict[str, np.ndarray] = {}
    released: list[pd.Series] = []
    for table in (*train.structure.owned, *train.structure.shared):
        rows = _rows_of(candidates, tables, table)
        text = text_of(singles[table], tables.options[table], rows)
        released += [values.rename(f"{table}.{values.name}") for values in text.released if (values != "").any()]
        for name, values in text.candidates.items():
            if (values != "").any():
                own[f"{table}.{name}"] = values
                owners[f"{table}.{name}"] = rows.person
    return Identifiers(own, released, owners) if own and released else None


def _rows_of(candidates: Candidates, tables: ReconciledLinked, table: str) -> Candidates:
    """Return the candidates' rows of one table, as the candidates of an audit of that table alone."""
    parts = []
    for role, side in (("train", candidates.is_member), ("holdout", ~candidates.is_member)):
        database = tables.databases[role]
        candidate = np.full(len(database) + 1, NO_ROW)  # by place in the root table; the last is for NO_ROW
        candidate[candidates.source_row[side] - 1] = np.flatnonzero(side)
        person, rows = references(database, table)
        scored = candidate[person] != NO_ROW
        parts.append((database.tables[table].take(rows[scored]), candidate[person][scored], rows[scored]))
    values, people, places = zip(*parts, strict=True)
    person = np.concatenate(people)
    order = np.argsort(person, kind="stable")
    person = person[order]
    source_row = np.concatenate(places)[order] + 1
    return Candidates(Table.concat(values).take(order), person, person, candidates.is_member[person], source_row)
