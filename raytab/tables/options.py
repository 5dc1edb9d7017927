"""What a user can say about their tables."""

from typing import Literal

from pydantic import Field

from raytab.support.settings import Settings
from raytab.tables.table import Kind


class TableOptions(Settings):
    preset: Literal["berka", "diabetes"] | None = None
    types: dict[str, Kind] = Field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    group: str | None = None  # the column that says which person a row belongs to
    header: bool | None = None  # None: expect one, and stop if the first row looks like data
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
