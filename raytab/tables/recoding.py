"""Putting rows into the codes of a saved model, which knows only the labels that it was trained on."""

import numpy as np

from raytab.tables.table import Schema, Table


def recoded(table: Table, schema: Schema) -> Table:
    """Return the rows under `schema`, which has the same features but perhaps other labels."""
    if table.schema == schema:
        return table
    values = table.values.copy()
    for j, (column, own) in enumerate(zip(table.schema.features, schema.features, strict=True)):
        if column.labels != own.labels:
            own_code = {label: code for code, label in enumerate(own.labels)}
            # The model has no code for a label that it never saw, so that label borrows one.
            codes = [own_code.get(label, code % len(own.labels)) for code, label in enumerate(column.labels)]
            values[:, j] = np.array(codes)[values[:, j].astype(int)]
    return Table(schema, values)
