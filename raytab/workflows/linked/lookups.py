"""Lookup tables whose rows only a code or a name tells apart, such as a list of diagnoses."""

from dataclasses import replace

import numpy as np
import pandas as pd

from raytab.tables import Column, Schema, Table
from raytab.tables.identifiers import counts_rows, plain_text
from raytab.tables.linked import ReconciledLinked
from raytab.tables.linked.views import lookup_tables


def with_lookup_labels(tables: ReconciledLinked) -> ReconciledLinked:
    """Give each such table its code or name as a label, if that means the same in every database.

    No view has keys or text, so without the label no attack could see which of its rows a person refers to.
    """
    databases = dict(tables.databases)
    for table in lookup_tables(databases["train"]):
        if name := _naming_column(tables, table):
            names = _names(tables, table, name)
            labels = pd.Index(pd.concat(names.values()).unique()).sort_values()
            column = Column(name=f"{name} (label)", kind="category", labels=tuple(labels))
            for role, database in databases.items():
                rows = database.tables[table]
                values = np.column_stack([rows.values, labels.get_indexer(names[role])])
                labelled = Table(Schema(columns=(*rows.schema.columns, column)), values)
                databases[role] = replace(database, tables={**database.tables, table: labelled})
    return replace(tables, databases=databases)


def _naming_column(tables: ReconciledLinked, table: str) -> str | None:
    """Return the ID or text column that says most of which row is which, or None if the features say as much."""
    rows = np.concatenate([_features(database.tables[table]) for database in tables.databases.values()])
    train = tables.by_table[table].identifiers["train"]
    best, most = None, len(np.unique(rows[: len(tables.databases["train"].tables[table])]))
    # A count from 1 comes last, since a release may have numbered the same rows in another order.
    for name in sorted(train, key=lambda name: counts_rows(train[name])):
        names = _names(tables, table, name)
        every = pd.DataFrame({"name": pd.concat(names.values()).to_numpy(), "row": rows}).drop_duplicates()
        kept = any(names[role].isin(names["train"]).mean() > 0.5 for role in tables.releases)
        if kept and every["name"].is_unique and names["train"].nunique() > most:
            best, most = name, names["train"].nunique()
    return best


def _features(rows: Table) -> np.ndarray:
    return rows.row_keys if rows.values.size else np.zeros(len(rows), dtype=np.uint64)


def _names(tables: ReconciledLinked, table: str, column: str) -> dict[str, pd.Series]:
    """Return a column's text in each database. It is blank where the column is missing."""
    found = tables.by_table[table].identifiers
    return {
        role: plain_text(found.get(role, {}).get(column, pd.Series([""] * len(database.tables[table]), dtype="str")))
        for role, database in tables.databases.items()
    }
