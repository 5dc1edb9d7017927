"""A ClavaDDPM of linked tables as entries of the store.

The clustering is one entry. Each denoiser and classifier is an ordinary `ModelSpec`, whose rows are a table with that
clustering's labels, so the trainers build them side by side. A sample is one more entry, which needs them all.
"""

from dataclasses import dataclass

import numpy as np

from raytab.generators.base import Journal, Recipe, State
from raytab.generators.clavaddpm.labels import Clustering, Layout, Part
from raytab.generators.clavaddpm.model import LinkedModel
from raytab.generators.clavaddpm.recipe import ClavaDDPMRecipe
from raytab.generators.saving import unpack
from raytab.generators.specs import DerivedRows, ModelSpec, Read, Spec, StepSpec, digest_of
from raytab.support.caching import cached_property
from raytab.support.devices import GpuUse
from raytab.support.errors import InputError
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table
from raytab.tables.linked import LinkedTables

_NUMERICS = 1  # as `Generator.numerics`, for clustering and for sampling


def linked_recipe(recipe: Recipe) -> ClavaDDPMRecipe:
    """Return `recipe`, or raise `InputError` if its generator cannot make linked tables."""
    if not isinstance(recipe, ClavaDDPMRecipe):
        raise InputError(f"the generator {recipe.name} makes a single table. For linked tables, use clavaddpm.")
    return recipe


@dataclass(frozen=True, eq=False)
class LinkedModelSpec(StepSpec):
    """A ClavaDDPM to be fitted to real tables or to another one's sample. Its own entry is the clustering."""

    name: str
    recipe: ClavaDDPMRecipe
    database: "LinkedTables | LinkedSampleSpec"
    seed: int
    entry_kind = "models"

    @cached_property
    def key(self) -> str:
        """The digest under which the store keeps the clustering."""
        settings = (self.recipe.clusters, self.recipe.parent_scale)
        return digest_of("clustering", settings, _NUMERICS, self.database.digest, self.seed)

    @property
    def inputs(self) -> list[Spec]:
        return [self.database] if isinstance(self.database, LinkedSampleSpec) else []

    @cached_property
    def layout(self) -> Layout:
        """The tables and columns of the training rows."""
        if isinstance(self.database, LinkedTables):
            return Layout.of(self.database, self.recipe.clusters)
        sampled = self.database.model.layout
        return Layout(sampled.structure, sampled.schemas, self.recipe.clusters)

    def rows_in(self, table: str) -> int:
        """Return the number of training rows in a table. For a sample, that is an estimate."""
        if isinstance(self.database, LinkedTables):
            return len(self.database.tables[table])
        return self.database.rows_in(table)

    @cached_property
    def networks(self) -> dict[Part, ModelSpec]:
        """The denoisers and classifiers."""
        networks = {}
        for part in self.layout.parts(self.recipe.guided):
            recipe = self.recipe.for_classifiers() if part.link else self.recipe.for_denoisers()
            rows: Table | DerivedRows = _LabelledRows(self, part)
            has_labels = part.link or self.layout.structure.links_to(part.table)
            if isinstance(self.database, LinkedTables) and len(rows) and not has_labels:
                rows = self.database.tables[part.table]  # so it need not wait for the clustering, nor follow it
            networks[part] = ModelSpec(f"{self.name}, {part.name}", recipe, rows, derive_seed(self.seed, part.name))
        return networks

    @property
    def entries(self) -> list[Spec]:
        """All that the store must hold for the model to be loaded."""
        return [self, *self.networks.values()]

    def training_rows(self, read: Read) -> LinkedTables:
        """Return the database that the model is fitted to."""
        return self.database if isinstance(self.database, LinkedTables) else self.database.load(read)

    def build(self, read: Read, journal: Journal) -> State:
        clustering, labels = Clustering.fit(self.training_rows(read), self.recipe, self.seed)
        state = clustering.state()
        # The training rows' labels are for the trainers. They stay in the store, and no saved model has them.
        own = {f"labels {index}": labels[link] for index, link in enumerate(self.layout.structure.links)}
        return State(state.arrays | own, state.facts | {"content": "clavaddpm.clustering"})

    def clustering(self, read: Read) -> Clustering:
        """Return the clustering, which must have been built."""
        return Clustering.restore(self.recipe, read(self))

    def load(self, read: Read) -> LinkedModel:
        """Return the whole model, whose clustering and networks must have been built."""
        networks = {part: unpack(read(spec)) for part, spec in self.networks.items()}
        return LinkedModel(self.recipe, self.clustering(read), networks)


@dataclass(frozen=True, eq=False)
class _LabelledRows(DerivedRows):
    """The rows that one network is trained on."""

    model: LinkedModelSpec
    part: Part

    def __len__(self) -> int:
        return self.model.rows_in(self.part.table)

    @property
    def schema(self) -> Schema:
        return self.model.layout.schema(self.part)

    @property
    def digest(self) -> str:
        return digest_of("labelled rows", self.model.key, self.part.name)

    @property
    def source(self) -> Spec:
        return self.model

    def load(self, read: Read) -> Table:
        layout = self.model.layout
        arrays = read(self.model).arrays
        labels = {link: arrays[f"labels {index}"] for index, link in enumerate(layout.structure.links)}
        rows = layout.rows(self.part, self.model.training_rows(read), labels)
        # No parent gets children in a table that had none. Its networks were planned, so they train on a blank row.
        return rows if len(rows) else Table(rows.schema, np.zeros((1, len(rows.schema.features))))


@dataclass(frozen=True, eq=False)
class LinkedSampleSpec(StepSpec):
    """A database of `size` people to be drawn from `model`. It can stand for `LinkedTables` as a model's rows."""

    model: LinkedModelSpec
    size: int
    seed: int
    entry_kind = "samples"

    def __len__(self) -> int:
        return self.size

    @property
    def name(self) -> str:  # type: ignore[override]
        """The name that is shown in progress and messages."""
        return f"sample of {self.model.name}"

    @cached_property
    def key(self) -> str:
        """The digest under which the store keeps this sample."""
        parts = [spec.key for spec in self.inputs]
        return digest_of("linked sample", parts, self.model.recipe.guidance, self.size, self.seed)

    @property
    def digest(self) -> str:
        """The key again, under the name that `LinkedTables` gives to the digest of its rows."""
        return self.key

    @property
    def inputs(self) -> list[Spec]:
        return self.model.entries

    def rows_in(self, table: str) -> int:
        """Return about how many rows a table will have."""
        return round(self.model.rows_in(table) * self.size / len(self.model.database))

    @property
    def flops(self) -> float:
        """The floating-point operations of sampling. A table is sampled once for each of its parents."""
        total = 0.0
        for part, spec in self.model.networks.items():
            # A classifier is run forward and backward.
            passes = 2 if part.link else max(len(self.model.layout.structure.links_from(part.table)), 1)
            total += passes * spec.recipe.sampling_flops(self.rows_in(part.table), spec.rows.schema)
        return total

    @property
    def gpu_use(self) -> GpuUse:
        return "torch"

    @property
    def workload(self) -> str:
        return digest_of("linked sample", self.model.recipe.model_dump(mode="json"), self.size)

    def build(self, read: Read, journal: Journal) -> State:
        sample = self.model.load(read).sample(self.size, self.seed, journal)
        structure = sample.structure
        arrays = {f"table {index}": sample.tables[table].values for index, table in enumerate(structure.tables)}
        arrays |= {f"link {index}": sample.parents[link] for index, link in enumerate(structure.links)}
        return State(arrays, {"content": f"{len(structure.tables)} tables of {self.size:,} people"})

    def load(self, read: Read) -> LinkedTables:
        """Return the sample, which must have been built."""
        layout = self.model.layout
        structure = layout.structure
        arrays = read(self).arrays
        tables = {
            table: Table(layout.schemas[table], arrays[f"table {index}"])
            for index, table in enumerate(structure.tables)
        }
        parents = {link: arrays[f"link {index}"] for index, link in enumerate(structure.links)}
        return LinkedTables(structure, tables, parents)
