"""Deciding how many rows a synthetic table has, and which parents they hang from."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from raytab.generators.clavaddpm.labels import Clustering, Labels
from raytab.tables import Table
from raytab.tables.io.files import name_key
from raytab.tables.linked import NO_ROW, Link, Structure


def draw_parents(
    clustering: Clustering, table: str, labels: Labels, rows: int, rng: np.random.Generator
) -> dict[Link, np.ndarray]:
    """Return, for each link from `table`, the parent of each row to be sampled, in random order.

    `labels` has the synthetic parents' labels. Every link gets the same number of rows: exactly `rows` for the root
    table, and for the others as near to it as those labels allow.
    """
    structure = clustering.layout.structure
    links = structure.links_from(table)
    sizes = {link: clustering.sizes[link].draw(labels[link], rng) for link in links}

    def aim(link: Link, total: int) -> int:
        """Bring a link's rows toward `total`, and return how many it has then."""
        unlinked = round(clustering.unlinked[link] * total)
        sizes[link] = clustering.sizes[link].toward(total - unlinked, sizes[link], labels[link], rng)
        return unlinked + int(sizes[link].sum())

    # The link that stays furthest from the aim is the least flexible, so the others follow it.
    reached = [aim(link, rows) for link in links]
    total = rows if table == structure.root else max(reached, key=lambda count: abs(count - rows))
    parents = {}
    for link, count in zip(links, reached, strict=True):
        count = count if count == total else aim(link, total)
        linked = np.repeat(np.arange(len(sizes[link])), sizes[link])
        parent_of = np.concatenate([linked, np.full(count - len(linked), NO_ROW)])
        parents[link] = _resized(parent_of, total, len(sizes[link]), rng)
    return parents


def _resized(parent_of: np.ndarray, total: int, parents: int, rng: np.random.Generator) -> np.ndarray:
    """Return `total` children in random order. If there are too few, some parents get more than they drew."""
    if not len(parent_of):
        parent_of = np.arange(parents) if parents else np.array([NO_ROW])
    return rng.permutation(np.resize(rng.permutation(parent_of), total))


def distinct_keys(structure: Structure, name: str, table: Table, parents: Mapping[Link, np.ndarray]) -> np.ndarray:
    """Mark the rows of the table `name` whose primary key no earlier row has.

    Only a key that is made of foreign keys and data can repeat, since any other identifier is numbered afresh.
    """
    columns = dict(zip(map(name_key, table.schema.names), table.values.T, strict=True))
    columns |= {name_key(column): own for link, own in parents.items() for column in link.foreign_key}
    key = [name_key(column) for column in structure.primary_keys[name]]
    if not key or not columns.keys() >= set(key):
        return np.ones(len(table), dtype=bool)
    return ~pd.DataFrame({column: columns[column] for column in key}).duplicated().to_numpy()
