"""The columns that a risk works on: those that a user names, and those that vary."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from raytab.support.errors import InputError
from raytab.support.settings import unknown
from raytab.tables import Schema, Table


def _as_names(given: Any) -> Any:
    """Accept one name alone, and names such as 2024 that YAML reads as numbers."""
    names = [given] if isinstance(given, str | int) else given
    if not isinstance(names, list | tuple):
        return given
    return [str(name) if isinstance(name, int) else name for name in names]


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]


def find_columns(given: Iterable[str], schema: Schema, setting: str) -> list[int]:
    """Return the positions of the named columns, or raise `InputError` under the name of the `setting`.

    An entry that is not itself a column's name may list several, with commas between them. Case matters only
    between columns that differ in nothing else.
    """
    every = [column.name for column in schema.columns]
    spellings = {name.casefold(): name for name in every}
    positions = []
    for entry in given:
        for part in [entry] if entry.casefold() in spellings else entry.split(","):
            name = part if part in every else spellings.get(part.strip().casefold(), part.strip())
            if name not in every:
                raise InputError(
                    f"{setting}: {unknown('column', name, schema.names)} "
                    "A column that is ignored, or that the release lacks, cannot be used."
                )
            if name not in schema.names:
                raise InputError(
                    f"{setting}: the column '{name}' was left out as IDs or free text. "
                    f"To compare its values, pass --type '{name}=category'."
                )
            positions.append(schema.names.index(name))
    return list(dict.fromkeys(positions))


def varying_columns(table: Table) -> list[int]:
    """Return the positions of the columns that have more than one value. Missing counts as a value."""
    return np.flatnonzero(~same_value(table.values, table.values[0]).all(axis=0)).tolist()


def same_value(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compare two arrays, in which missing values are equal to each other."""
    return (first == second) | (np.isnan(first) & np.isnan(second))


def names_of(columns: Iterable[int], schema: Schema) -> tuple[str, ...]:
    """Return the names of the columns at these positions."""
    names = schema.names
    return tuple(names[j] for j in columns)


def select_columns(table: Table, columns: Sequence[int]) -> Table:
    """Return a table of the columns at these positions."""
    features = table.schema.features
    return Table(Schema(columns=tuple(features[j] for j in columns)), table.values[:, columns])
