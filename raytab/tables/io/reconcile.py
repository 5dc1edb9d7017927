"""Reading several of a user's tables under one schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from raytab.support.errors import InputError
from raytab.tables.forms.choosing import Formed, in_release_form
from raytab.tables.forms.suppression import without_marks
from raytab.tables.io.cells import Cells
from raytab.tables.io.digests import InputTable
from raytab.tables.io.encoding import encode_as, encode_column, extend_column
from raytab.tables.io.files import Source, name_key
from raytab.tables.io.kinds import are_compact_dates, date_kind, infer_kind, named_like_id
from raytab.tables.io.loading import Loaded, cells_of, is_real, load_tables
from raytab.tables.io.spellings import respell
from raytab.tables.options import TableOptions
from raytab.tables.table import Column, Kind, Schema, Table

_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Reconciled:
    """Tables under one schema. The first five mappings are keyed by the table's role."""

    tables: dict[str, Table]
    sources: dict[str, str]  # how messages name each table
    people: dict[str, np.ndarray]  # a code for each real row's person, shared among the tables
    identifiers: dict[str, dict[str, pd.Series]]  # the columns left out as IDs or free text
    unread: dict[str, dict[str, pd.Series]]  # the columns that are ignored, or that the first table lacks
    forms: dict[str, str] = field(default_factory=dict)  # by column, the coarser form in which it is compared
    absent: list[str] = field(default_factory=list)  # the real columns that no release has
    suppressed: dict[str, int] = field(default_factory=dict)  # by column, the cells that the releases withhold
    guessed_ids: list[str] = field(default_factory=list)  # the columns taken for IDs by their values alone
    inputs: tuple[InputTable, ...] = ()  # each table's files, if digests were asked for

    @property
    def releases(self) -> list[str]:
        """The roles of the synthetic tables."""
        return [role for role in self.tables if not is_real(role)]


def read_tables(
    sources: Mapping[str, Source],
    options: TableOptions | None = None,
    base: Schema | None = None,
    digests: bool = False,
    names: Mapping[str, str] | None = None,
) -> Reconciled:
    """Read tables by role. The first sets the columns, and all are real but those named by `release_role`.

    The real tables are put in the form of the releases, and lose the columns that no release has. With the `base`
    schema of a saved model, the result has that model's columns and kinds instead. `InputError` lists every column
    that has a problem. With `digests`, the result names each table's files and their SHA-256 digests. `names`
    says how messages name each table, in place of its path.
    """
    options = options or TableOptions()
    loaded = load_tables(sources, options, digests, names)
    people = _people(loaded, options.group)
    empty = Reconciled({}, loaded.sources, people, {role: {} for role in sources}, {}, inputs=loaded.inputs)
    reader = _Reader(loaded, options, base, empty)
    problems = []
    for key, name in reader.wanted().items():
        try:
            reader.read_column(key, name)
        except InputError as error:
            problems.append(str(error))
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"{len(problems) - _MOST_PROBLEMS} more columns have problems."]
    if problems:
        raise InputError("\n".join(problems))
    return reader.finish()


class _Reader:
    """Reads one column at a time into a `Reconciled`, and lets go of its text."""

    def __init__(self, loaded: Loaded, options: TableOptions, base: Schema | None, result: Reconciled) -> None:
        self.loaded = loaded
        self.options = options
        self.fixed = {name_key(column.name): column for column in (base.columns if base else ())}
        self.result = result
        self.first_source = next(iter(loaded.sources.values()))
        self.columns: list[Column] = []
        self.values: dict[str, list[np.ndarray]] = {role: [] for role in loaded.cells}

    def wanted(self) -> dict[str, str]:
        """Return the name of each column to read, by key."""
        ignored = set(map(name_key, self.options.ignore))
        first = next(iter(self.loaded.cells.values()))
        wanted = {key: str(cells.series.name) for key, cells in first.items() if key not in ignored}
        if not self.fixed:
            return wanted
        ids = {key for key, column in self.fixed.items() if column.kind == "id"}
        if odd := (self.fixed.keys() ^ wanted.keys()) - ids:
            raise InputError(f"the model and {self.first_source} differ in the columns {', '.join(sorted(odd))}")
        return {key: column.name for key, column in self.fixed.items()}

    def read_column(self, key: str, name: str) -> None:
        """Read one column from every table."""
        found = {role: table.pop(key) for role, table in self.loaded.cells.items() if key in table}
        lacking = [role for role in self.loaded.cells if role not in found]
        releases = [role for role in self.loaded.cells if not is_real(role)]
        kind = self.fixed[key].kind if self.fixed else self.loaded.declared.get(key)
        certain = kind is not None or named_like_id(name)
        if kind is None:
            real = [cells for role, cells in found.items() if is_real(role)]
            kind = "id" if lacking and named_like_id(name) else infer_kind(name, real)
            if kind == "integer" and are_compact_dates(real, [found[role] for role in releases if role in found]):
                kind = date_kind(real)
        if kind != "id" and (needed := [role for role in lacking if is_real(role) or self.fixed]):
            raise InputError(
                f"{self.loaded.sources[needed[0]]} has no column '{name}'. Add it, or pass --ignore '{name}'."
            )

        if kind != "id" and releases and not self.fixed and _withheld(found, releases):
            self.result.absent.append(name)
            for role in found.keys() - releases:  # a release could hold its values under another name
                self.loaded.cells[role][key] = found[role]
            return
        if found.keys() & releases and not (kind == "id" and (certain or lacking)):
            kind, found = self._in_release_form(name, kind, found)
        if kind == "id":
            self.columns.append(Column(name=name, kind=kind))
            self.result.guessed_ids.extend([] if certain else [name])
            for role, cells in found.items():
                self.result.identifiers[role][name] = cells.labels
            return

        # Of several releases, one may lack a column that another has.
        blank = {
            role: Cells(pd.Series([""] * self.loaded.sizes[role], dtype="str", name=name), role) for role in lacking
        }
        parts = respell(kind, [(found | blank)[role] for role in self.values])
        column, encoded = extend_column(self.fixed[key], parts) if self.fixed else encode_column(name, kind, parts)
        self.columns.append(column)
        for role, values in zip(self.values, encoded, strict=True):
            self.values[role].append(values)

    def _in_release_form(self, name: str, kind: Kind, found: dict[str, Cells]) -> tuple[Kind, dict[str, Cells]]:
        if kind != "category":  # labels are respelt only once they are in one form
            found = dict(zip(found, respell(kind, list(found.values())), strict=True))
        real = {role: cells for role, cells in found.items() if is_real(role)}
        releases = {}
        for role in (role for role in found if role not in real):
            releases[role], count = without_marks(kind, list(real.values()), found[role])
            if count:
                self.result.suppressed[name] = self.result.suppressed.get(name, 0) + count
        declared = {name_key(column): form for column, form in self.options.forms.items()}.get(name_key(name))
        formed = Formed(kind, list(real.values()), list(releases.values()))
        if not self.fixed:  # a saved model can only be given rows in its own form
            formed = in_release_form(formed, declared)
        if formed.applied:
            self.result.forms[name] = ", then ".join(formed.applied)
        return formed.kind, dict(zip([*real, *releases], formed.real + formed.releases, strict=True))

    def finish(self) -> Reconciled:
        """Return the tables, with the columns that were not read."""
        schema = Schema(columns=tuple(self.columns))
        if not schema.features and self.result.absent:
            raise InputError(f"the synthetic table has none of the columns of {self.first_source}. Check its header.")
        if not schema.features:
            raise InputError(
                f"{self.first_source} has only identifiers, free text and ignored columns. "
                "Check its separator, or set a column's type with --type."
            )
        for role, rest in self.loaded.cells.items():
            self.result.tables[role] = Table(schema, np.column_stack(self.values.pop(role)))
            self.result.unread[role] = {str(cells.series.name): cells.labels for cells in rest.values()}
            if (row_names := self.loaded.row_names.get(role)) in self.result.unread[role]:
                self.result.identifiers[role][row_names] = self.result.unread[role].pop(row_names)
        return self.result


def _withheld(found: Mapping[str, Cells], releases: list[str]) -> bool:
    """Say whether every release lacks the column, or has emptied or suppressed all of it, unlike the first table."""
    first = next(iter(found.values()))
    held = [without_marks("category", [first], found[role])[0] for role in releases if role in found]
    return not held or (first.present.mean() > 0.5 and not any(cells.present.any() for cells in held))


def conform(frame: pd.DataFrame, schema: Schema, source: str, unseen_labels: bool = False) -> Table:
    """Encode a frame under a schema that is already fixed, such as a saved model's or a generator's input."""
    cells = cells_of(frame, source, ".", TableOptions())
    values = []
    for column in schema.features:
        if name_key(column.name) not in cells:
            raise InputError(f"{source} has no column '{column.name}'")
        found = cells[name_key(column.name)]
        values.append(encode_as(column, found))
        if column.categorical and not unseen_labels and (unseen := values[-1] == len(column.labels)).any():
            raise found.error("a label that the real rows do not have.", unseen)
    return Table(schema, np.column_stack(values))


def _people(loaded: Loaded, group: str | None) -> dict[str, np.ndarray]:
    real = {role: table for role, table in loaded.cells.items() if is_real(role)}
    sizes = [loaded.sizes[role] for role in real]
    codes = np.arange(sum(sizes))
    if group:
        for role, table in real.items():
            if name_key(group) not in table:
                raise InputError(f"{loaded.sources[role]} has no group column '{group}'")
        codes = person_codes([table[name_key(group)] for table in real.values()])
    return dict(zip(real, np.split(codes, np.cumsum(sizes)[:-1]), strict=True))


def person_codes(groups: Sequence[Cells]) -> np.ndarray:
    """Return a code for each row's person, from the group columns of some tables, one table after another."""
    for cells in groups:
        if (blank := (cells.labels == "").to_numpy()).any():
            raise cells.error("the group is missing, so the row has no person.", blank)
    # One table may have lost the leading zeros of the same people's IDs.
    labels = pd.concat([cells.labels for cells in groups])
    return pd.factorize(labels.str.replace(r"^0+(\d+)$", r"\1", regex=True))[0]
