"""Giving training rows to a user's generator, and checking the rows that it returns."""

import numpy as np
import pandas as pd

from raytab.generators.base import Journal
from raytab.support.errors import InputError, RunError
from raytab.tables import Schema, Table, TableOptions
from raytab.tables.io.files import Source, read_frame
from raytab.tables.io.reconcile import conform


def to_input_frame(table: Table) -> pd.DataFrame:
    """Return the rows in their original types, without identifier columns."""
    return table.to_frame()[table.schema.names]


def read_output(output: Source, schema: Schema, rows: int, producer: str, journal: Journal) -> Table:
    """Read what a user's generator made, as a table with the training table's schema.

    Args:
        output: The DataFrame or file that the generator made.
        schema: The training table's schema.
        rows: How many rows were asked for. Extra rows are dropped.
        producer: What messages call the generator.
        journal: Receives a warning if the number of rows is wrong.

    Raises:
        RunError: The output has other columns, new labels, or missing values where the real rows have none.
    """
    source = f"the output of {producer}"
    try:
        frame = read_frame(output, source, TableOptions(header=True))
        values = conform(frame, schema, source).values
    except InputError as error:  # the user's input was sound; their generator is at fault
        raise RunError(str(error)) from None
    for column, cells in zip(schema.features, values.T, strict=True):
        missing = np.isnan(cells)
        if missing.any() and not column.nullable:
            raise RunError(
                f"{source}, column '{column.name}', row {missing.argmax() + 1}: "
                "a missing value, which the real rows do not have."
            )
    if len(values) != rows:
        kept = f" The first {rows} are used." if len(values) > rows else ""
        journal.warn(f"{producer} made {len(values)} rows when asked for {rows}.{kept}")
    whole = [column.whole for column in schema.features]
    return Table(schema, np.where(whole, values.round(), values)[:rows])
