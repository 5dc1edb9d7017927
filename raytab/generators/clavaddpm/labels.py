"""The labels that tie a database's tables together, and the labelled tables that the networks are trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from raytab.generators.base import State
from raytab.generators.clavaddpm.clustering import UNLINKED, Clusters
from raytab.generators.clavaddpm.group_sizes import GroupSizes
from raytab.generators.clavaddpm.recipe import ClavaDDPMRecipe
from raytab.support.seeds import derive_seed
from raytab.tables import Column, Schema, Table
from raytab.tables.linked import NO_ROW, Link, LinkedTables, Structure
from raytab.tables.recoding import recoded

Labels = Mapping[Link, np.ndarray]  # for each link, the label of each parent row


@dataclass(frozen=True)
class Part:
    """One network of a ClavaDDPM: the denoiser of `table`, or the classifier of a `link` from it to a parent."""

    table: str
    link: Link | None = None

    @property
    def name(self) -> str:
        """The name that is shown in progress and messages."""
        return f"classifier of {self.link.name}" if self.link else f"denoiser of {self.table}"


@dataclass(frozen=True)
class Layout:
    """The tables and columns of a database, and how many clusters each link may have. It holds no rows."""

    structure: Structure
    schemas: Mapping[str, Schema]  # by table, without labels
    clusters: int

    @classmethod
    def of(cls, database: LinkedTables, clusters: int) -> Self:
        """Return the layout of `database`."""
        return cls(database.structure, {name: table.schema for name, table in database.tables.items()}, clusters)

    def parts(self, guided: bool) -> list[Part]:
        """Return the networks to train. A table that has only keys and no children needs none."""
        tables = [table for table in self.structure.tables if self.schema(Part(table)).features]
        links = [link for link in self.structure.links if guided and link.child in tables]
        return [*map(Part, tables), *(Part(link.child, link) for link in links)]

    def schema(self, part: Part) -> Schema:
        """Return the columns that a network sees: the table's own, then a label for each link to its children.

        A classifier's table ends with one more, the label that it predicts.
        """
        codes = tuple(map(str, range(self.clusters + 1)))
        links = [*self.structure.links_to(part.table), *([part.link] if part.link else [])]
        labels = (Column(name=f"cluster of {link.name}", kind="category", labels=codes) for link in links)
        return Schema(columns=(*self.schemas[part.table].columns, *labels))

    def recoded(self, database: LinkedTables) -> LinkedTables:
        """Return a database that has these tables and columns, with its labels in this layout's codes."""
        tables = {name: recoded(table, self.schemas[name]) for name, table in database.tables.items()}
        return replace(database, tables=tables)

    def rows(self, part: Part, database: LinkedTables, labels: Labels) -> Table:
        """Return the rows of `database` that a network sees, with the columns of `schema`."""
        columns = [labels[link] for link in self.structure.links_to(part.table)]
        if part.link:
            columns.append(inherited(labels[part.link], database.parents[part.link]))
        return Table(self.schema(part), np.column_stack([database.tables[part.table].values, *columns]))


def inherited(labels: np.ndarray, parent_of: np.ndarray) -> np.ndarray:
    """Return the label of each child's parent, or `UNLINKED` if it has none."""
    return np.append(labels, UNLINKED)[parent_of]


@dataclass(frozen=True)
class Clustering:
    """All that a ClavaDDPM knows of a database apart from its networks. It holds averages and counts, and no rows."""

    layout: Layout
    clusters: Mapping[Link, Clusters]
    sizes: Mapping[Link, GroupSizes]
    rows: Mapping[str, int]  # of each training table
    unlinked: Mapping[Link, float]  # the share of children that have no parent

    @classmethod
    def fit(cls, database: LinkedTables, recipe: ClavaDDPMRecipe, seed: int) -> tuple[Self, Labels]:
        """Cluster every link of `database`, and return the result with the labels of its rows."""
        layout = Layout.of(database, recipe.clusters)
        clusters = {}
        sizes = {}
        labels: dict[Link, np.ndarray] = {}
        for link in _leaves_first(database.structure):
            joined = _sides(layout, link, database, labels)
            link_seed = derive_seed(seed, "clusters", link.name)
            clusters[link] = Clusters.fit(*joined, recipe.clusters, recipe.parent_scale, link_seed)
            labels[link] = clusters[link].label_parents(*joined)
            sizes[link] = GroupSizes.fit(labels[link], database.child_counts(link))
        rows = {name: len(table) for name, table in database.tables.items()}
        unlinked = {link: np.sum(own == NO_ROW) / max(len(own), 1) for link, own in database.parents.items()}
        return cls(layout, clusters, sizes, rows, unlinked), labels

    def label(self, database: LinkedTables) -> Labels:
        """Return the labels of any database that has this layout. The training rows get those they were trained on."""
        labels: dict[Link, np.ndarray] = {}
        for link in _leaves_first(self.layout.structure):
            labels[link] = self.clusters[link].label_parents(*_sides(self.layout, link, database, labels))
        return labels

    def state(self) -> State:
        """Return what `restore` needs besides the recipe."""
        structure = self.layout.structure
        arrays: dict[str, np.ndarray] = {}
        for index, link in enumerate(structure.links):
            own = self.clusters[link].arrays()
            own |= {"size_labels": self.sizes[link].labels, "size_means": self.sizes[link].means}
            arrays |= prefixed(f"link {index}", own)
        facts = {
            "structure": structure.model_dump(mode="json"),
            "schemas": {name: schema.model_dump(mode="json") for name, schema in self.layout.schemas.items()},
            "rows": dict(self.rows),
            "unlinked": [float(self.unlinked[link]) for link in structure.links],
        }
        return State(arrays, facts)

    @classmethod
    def restore(cls, recipe: ClavaDDPMRecipe, state: State) -> Self:
        """Rebuild a clustering from its recipe and what `state` returned."""
        structure = Structure.model_validate(state.facts["structure"])
        schemas = {name: Schema.model_validate(schema) for name, schema in state.facts["schemas"].items()}
        layout = Layout(structure, schemas, recipe.clusters)
        clusters = {}
        sizes = {}
        for index, link in enumerate(structure.links):
            own = under(f"link {index}", state.arrays)
            children = layout.schema(Part(link.child))
            clusters[link] = Clusters.restore(schemas[link.parent], children, recipe.parent_scale, own)
            sizes[link] = GroupSizes(own["size_labels"], own["size_means"])
        unlinked = dict(zip(structure.links, state.facts["unlinked"], strict=True))
        return cls(layout, clusters, sizes, state.facts["rows"], unlinked)


def _leaves_first(structure: Structure) -> list[Link]:
    """Return the links so that those to a table's children come before those to its parents."""
    return [link for table in reversed(structure.tables) for link in structure.links_from(table)]


def _sides(layout: Layout, link: Link, database: LinkedTables, labels: Labels) -> tuple[Table, Table, np.ndarray]:
    """Return a link's parents, its children with their own labels, and each child's parent."""
    return database.tables[link.parent], layout.rows(Part(link.child), database, labels), database.parents[link]


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return `arrays` under names that start with `prefix`, so that several sets can share a file."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undo `prefixed`, and leave out all other arrays."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
