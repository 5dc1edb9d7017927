"""Sampling, saving and loading a ClavaDDPM whose parts have been trained."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
import torch

from raytab.generators.base import NO_JOURNAL, Generator, Journal, State
from raytab.generators.clavaddpm.classifier import Classifier
from raytab.generators.clavaddpm.families import distinct_keys, draw_parents
from raytab.generators.clavaddpm.labels import Clustering, Labels, Part, inherited, prefixed, under
from raytab.generators.clavaddpm.matching import match
from raytab.generators.clavaddpm.recipe import ClavaDDPMRecipe
from raytab.generators.saving import FORMAT, reading_model, write_model
from raytab.generators.tabddpm import TabDDPM
from raytab.generators.tabddpm.guidance import Guidance
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.linked import Link, LinkedTables


class ClavaDDPM(TabDDPM):
    """ClavaDDPM on a single table, where it has no links and so is TabDDPM. `LinkedModel` is its general form."""

    recipe_class = ClavaDDPMRecipe


@dataclass(frozen=True)
class LinkedModel:
    """A fitted ClavaDDPM of linked tables."""

    recipe: ClavaDDPMRecipe
    clustering: Clustering
    networks: Mapping[Part, Generator]  # a `TabDDPM` for each table, and a `Classifier` for each link

    def sample(self, people: int, seed: int, journal: Journal = NO_JOURNAL) -> LinkedTables:
        """Return a database with `people` rows in its root table. The other tables grow or shrink in proportion."""
        layout = self.clustering.layout
        structure = layout.structure
        scale = people / self.clustering.rows[structure.root]
        tables = {}
        parents: dict[Link, np.ndarray] = {}
        labels: dict[Link, np.ndarray] = {}
        for done, name in enumerate(structure.tables, 1):
            rows = round(scale * self.clustering.rows[name])
            own_journal = _TableJournal(journal, name)
            if structure.links_from(name):
                table, own_parents = self._sample_children(name, rows, labels, seed, own_journal)
                parents |= own_parents
            else:
                table = self._sample_rows(Part(name), np.zeros(max(rows, 1)), seed, own_journal)
            width = len(layout.schemas[name].features)
            tables[name] = Table(layout.schemas[name], table.values[:, :width])
            labels |= dict(zip(structure.links_to(name), table.values[:, width:].T.astype(int), strict=True))
            journal.report(done / len(structure.tables))
        return LinkedTables(structure, tables, parents)

    def _sample_children(
        self, name: str, rows: int, labels: Labels, seed: int, journal: Journal
    ) -> tuple[Table, dict[Link, np.ndarray]]:
        """Return about `rows` labelled rows of a table that has parents, and each row's parent under each link.

        The table is sampled once for each link. The first version supplies the rows, and each row takes its other
        parents from the rows of the other versions that it is matched with.
        """
        structure = self.clustering.layout.structure
        parents = draw_parents(self.clustering, name, labels, rows, derive_rng(seed, "parents", name))
        # A row should suit its person above all.
        first, *others = sorted(parents, key=lambda link: link.parent not in structure.owned)

        def version(link: Link) -> Table:
            return self._sample_rows(Part(name, link), inherited(labels[link], parents[link]), seed, journal)

        table = version(first)
        if others and table.values.size:
            embed = Embedding.fit(table)
            for link in others:
                parents[link] = parents[link][match(embed(table), embed(version(link)))]

        distinct = distinct_keys(structure, name, table, parents)
        if (dropped := np.count_nonzero(~distinct)) > len(table) / 100:
            journal.warn(f"{dropped:,} of {len(table):,} rows repeated a primary key, and were left out.")
        kept = np.flatnonzero(distinct)
        kept = kept[np.argsort(parents[first][kept], kind="stable")]
        return table.take(kept), {link: own[kept] for link, own in parents.items()}

    def _sample_rows(self, part: Part, wanted: np.ndarray, seed: int, journal: Journal) -> Table:
        """Return a row for each of the `wanted` labels, guided by the classifier that `part` names if there is one."""
        own = Part(part.table)
        if own not in self.networks or not len(wanted):
            schema = self.clustering.layout.schema(own)
            return Table(schema, np.empty((len(wanted), len(schema.features))))
        denoiser = cast(TabDDPM, self.networks[own])
        guidance = None
        if part.link and part in self.networks:
            gradient = cast(Classifier, self.networks[part]).gradient
            guidance = Guidance(gradient, torch.from_numpy(wanted).to(denoiser.device), self.recipe.guidance)
        return denoiser.sample(len(wanted), derive_seed(seed, "rows", part.name), journal, guidance)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model into `folder` as `model.json` and `weights.safetensors`, which only their owner can read."""
        state = self.clustering.state()
        arrays = dict(state.arrays)
        for index, part in enumerate(self.clustering.layout.parts(self.recipe.guided)):
            arrays |= prefixed(f"network {index}", self.networks[part].state().arrays)
        facts = {"format": FORMAT, "recipe": self.recipe.model_dump(mode="json"), "linked": state.facts}
        write_model(State(arrays, facts), folder)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Return the model that `save` wrote into `folder`, or raise `InputError`. It imports nothing that it names."""
        with reading_model(folder) as saved:
            if "linked" not in saved.facts:
                raise InputError(f"{folder} is a model of a single table, and these tables are linked")
            recipe = ClavaDDPMRecipe.model_validate(saved.facts["recipe"])
            clustering = Clustering.restore(recipe, State(saved.arrays, saved.facts["linked"]))
            networks: dict[Part, Generator] = {}
            for index, part in enumerate(clustering.layout.parts(recipe.guided)):
                schema = clustering.layout.schema(part)
                state = State(under(f"network {index}", saved.arrays))
                if part.link:
                    networks[part] = Classifier.restore(recipe.for_classifiers(), schema, state)
                else:
                    networks[part] = TabDDPM.restore(recipe.for_denoisers(), schema, state)
            return cls(recipe, clustering, networks)


class _TableJournal(Journal):
    """Passes on the warnings about one table, with its name."""

    def __init__(self, journal: Journal, table: str) -> None:
        self._journal = journal
        self._table = table

    def warn(self, message: str) -> None:
        self._journal.warn(f"in '{self._table}', {message}")
