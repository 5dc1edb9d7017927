"""Matching each foreign key to its parent's row, and finding the keys that are at fault. Messages quote no key."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from raytab.support.errors import InputError
from raytab.tables.identifiers import plain_text
from raytab.tables.io.cells import MISSING, Cells
from raytab.tables.linked.database import NO_ROW, column_named, follow
from raytab.tables.linked.structure import Link, Structure

_SEPARATOR = "\x1f"  # between the parts of a composite key


@dataclass(frozen=True)
class Keys:
    """What the keys of one database say. A real database has no faults, since they are refused."""

    parents: dict[Link, np.ndarray] = field(default_factory=dict)
    orphans: dict[Link, int] = field(default_factory=dict)  # the rows whose foreign key names no row
    repeated: dict[str, int] = field(default_factory=dict)  # by table, the rows whose primary key an earlier row has
    warnings: list[str] = field(default_factory=list)
    orphan_codes: dict[Link, np.ndarray] = field(default_factory=dict)  # as `LinkedTables.orphans` has them

    @classmethod
    def total(cls, parts: Sequence["Keys"]) -> "Keys":
        """Return the faults of several databases together."""
        orphans: Counter[Link] = sum((Counter(part.orphans) for part in parts), Counter())
        repeated: Counter[str] = sum((Counter(part.repeated) for part in parts), Counter())
        return cls(orphans=dict(orphans), repeated=dict(repeated))


def resolve_keys(
    structure: Structure, frames: Mapping[str, pd.DataFrame], sources: Mapping[str, str], real: bool
) -> Keys:
    """Find each row's parents. `sources` says how messages name each table.

    In `real` tables, an orphan or a repeated primary key raises `InputError`. In a release it is a warning, unless
    the repeated key is one that other rows refer to, since they would then have two parents.
    """
    keys = Keys()

    def report(fault: InputError, remedy: str, consequence: str, tolerated: bool) -> None:
        if not tolerated:
            raise InputError(f"{fault} {remedy}")
        keys.warnings.append(f"{fault} {consequence}")

    for table in structure.tables:
        referred = [link.parent_key for link in structure.links_to(table)]
        for key in dict.fromkeys(filter(None, [structure.primary_keys[table], *referred])):
            cells = _key_cells(frames[table], key, sources[table])
            if (repeated := cells.series.duplicated().to_numpy()).any():
                fault = cells.error(f"the primary key of '{table}' repeats that of an earlier row.", repeated)
                remedy = "Give each row its own key, or correct `primary_key` in the metadata."
                report(fault, remedy, "Those rows are still attacked.", not real and key not in referred)
                keys.repeated[table] = int(repeated.sum())

    for link in structure.links:
        cells = _key_cells(frames[link.child], link.foreign_key, sources[link.child])
        parent_cells = _key_cells(frames[link.parent], link.parent_key, sources[link.parent])
        parents = keys.parents[link] = _positions(cells.series, parent_cells.series)
        orphans = parents == NO_ROW
        orphans[orphans] = ~_is_empty(cells.series[orphans])
        if orphans.any():
            fault = cells.error(f"an orphan key, which names no row of '{link.parent}'.", orphans)
            remedy = f"Add the missing rows to {sources[link.parent]}, or remove these."
            report(fault, remedy, "Those rows are still attacked, without a parent's columns.", not real)
            keys.orphans[link] = int(orphans.sum())
            keys.orphan_codes[link] = pd.factorize(cells.series.where(orphans))[0]
    return keys


def _key_cells(frame: pd.DataFrame, key: Sequence[str], source: str) -> Cells:
    """Return a key of one or more columns as one column of text."""
    first, *others = (Cells(frame[column_named(frame, name)], source).labels for name in key)
    for labels in others:
        first = first + _SEPARATOR + labels
    return Cells(first.rename(" + ".join(key)), source)


def _positions(wanted: pd.Series, keys: pd.Series) -> np.ndarray:
    """Return the position of each wanted key among distinct `keys`, or NO_ROW.

    A key that has no exact match may have lost its letter case or its leading zeros in one of the two files.
    """
    positions = pd.Index(keys).get_indexer(wanted)
    if (unmatched := positions == NO_ROW).any():
        plain = _plain(keys)
        unambiguous = np.flatnonzero(~plain.duplicated(keep=False))
        found = pd.Index(plain.iloc[unambiguous]).get_indexer(_plain(wanted[unmatched]))
        positions[unmatched] = follow(unambiguous, found)
    return positions


def _plain(keys: pd.Series) -> pd.Series:
    parts = keys.str.replace(f"(^|{_SEPARATOR})0+(\\d)", r"\1\2", regex=True)
    return plain_text(parts.str.replace(_SEPARATOR, "|"))


def _is_empty(keys: pd.Series) -> np.ndarray:
    """Mark the foreign keys that refer to nothing: as in SQL, those of which any part is missing."""
    parts = keys.reset_index(drop=True).str.lower().str.split(_SEPARATOR).explode()
    return parts.isin(MISSING).groupby(level=0).any().to_numpy(dtype=bool)
