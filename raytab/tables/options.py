"""The options that say how to read a user's tables."""

from typing import Any, Literal

from pydantic import Field

from raytab.support.settings import Settings
from raytab.tables.table import Kind


class FileOptions(Settings):
    """How one file spells its content. Whatever is left unset is inferred from it."""

    header: bool | None = None  # None: expect one, and stop if the first row looks like data
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None  # how to read a date such as 01/02/2024, if no other date settles it
    date_formats: dict[str, str] = Field(default_factory=dict)  # by column name, such as "%d%m%y"
    encoding: str = "utf-8-sig"
    sheet: str | None = None


class TableOptions(FileOptions):
    """How to read a set of tables. The file options apply to each table that they suit."""

    preset: Literal["berka", "diabetes"] | None = None
    types: dict[str, Kind] = Field(default_factory=dict)  # kinds by column name, in place of the inferred ones
    ignore: tuple[str, ...] = ()  # columns to leave out
    group: str | None = None  # the column that says which person a row belongs to
    metadata: str | dict[str, Any] | None = None  # of linked tables: the path of SDV's JSON, or its content
    root: str | None = None  # the linked table that has one row for each person
    # By column name, how a release has coarsened it: a form's name, or the real labels in each of its groups.
    forms: dict[str, str | dict[str, tuple[str | int | float, ...]]] = Field(default_factory=dict)
    train: FileOptions = FileOptions()  # options for that table alone
    holdout: FileOptions = FileOptions()
    reference: FileOptions = FileOptions()
    synthetic: FileOptions = FileOptions()

    def own(self, role: str) -> dict[str, Any]:
        """Return the options that were given for this table alone. Those for "synthetic" cover every release."""
        name = role.partition(" ")[0]
        if name not in ("train", "holdout", "reference", "synthetic"):
            return {}
        return getattr(self, name).model_dump(exclude_defaults=True)

    def for_table(self, role: str) -> "TableOptions":
        """Return these options with that table's own in place of the shared ones."""
        return self.model_copy(update=self.own(role))
