"""The options that say how to read a user's tables."""

from typing import Literal

from pydantic import Field

from raytab.support.settings import Settings
from raytab.tables.table import Kind


class TableOptions(Settings):
    """How to read a set of tables. Whatever is left unset is inferred from the files."""

    preset: Literal["berka", "diabetes"] | None = None
    types: dict[str, Kind] = Field(default_factory=dict)  # kinds by column name, in place of the inferred ones
    ignore: tuple[str, ...] = ()  # columns to leave out
    group: str | None = None  # the column that says which person a row belongs to
    header: bool | None = None  # None: expect one, and stop if the first row looks like data
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None  # how to read a date such as 01/02/2024, if no other date settles it
    encoding: str = "utf-8-sig"
    sheet: str | None = None
