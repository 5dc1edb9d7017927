"""Tables on their way to code that is not raytab's, and back."""

import numpy as np
import pandas as pd

from raytab.generators.base import Journal
from raytab.support.errors import InputError, RunError
from raytab.tables import Schema, Table, TableOptions
from raytab.tables.io.files import Source, read_frame
from raytab.tables.io.reconcile import conform


def hand_over(table: Table) -> pd.DataFrame:
    """The rows in their own types, without identifier columns."""
    return table.to_frame()[table.schema.names]


def take_back(output: Source, schema: Schema, rows: int, producer: str, journal: Journal) -> Table:
    """What `producer` made when it was asked for `rows` rows, under the training table's schema."""
    source = f"the output of {producer}"
    try:
        values = conform(read_frame(output, source, TableOptions(header=True)), schema, source).values
    except InputError as error:  # the user's input was sound; their generator is at fault
        raise RunError(str(error)) from None
    for column, cells in zip(schema.features, values.T, strict=True):
        if not column.nullable and (missing := np.isnan(cells)).any():
            raise RunError(
                f"{source}, column '{column.name}', row {missing.argmax() + 1}: "
                "a missing value, which the real rows do not have."
            )
    if len(values) != rows:
        kept = f" The first {rows} are used." if len(values) > rows else ""
        journal.warn(f"{producer} made {len(values)} rows when asked for {rows}.{kept}")
    whole = [column.whole for column in schema.features]
    return Table(schema, np.where(whole, values.round(), values)[:rows])
