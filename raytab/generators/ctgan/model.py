"""A fitted CTGAN."""

from typing import Self

import torch

from raytab.generators.base import NO_JOURNAL, Generator, Journal, State, Training
from raytab.generators.ctgan.conditions import Conditions
from raytab.generators.ctgan.network import RowGenerator
from raytab.generators.ctgan.recipe import CTGANRecipe
from raytab.generators.ctgan.training import Trainer
from raytab.generators.modes import ModeCodec
from raytab.generators.nn.layers import load_weights, weights_of
from raytab.support.devices import best_device
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table

_CHUNK_ROWS = 10_000


class CTGAN(Generator):
    """A fitted CTGAN. Only the generator network is kept; the critic is dropped after training."""

    recipe_class = CTGANRecipe
    gpu_use = "torch"
    recipe: CTGANRecipe

    def __init__(self, recipe: CTGANRecipe, codec: ModeCodec, seed: int) -> None:
        self.recipe = recipe
        self.codec = codec
        self.schema = codec.schema
        self.device = best_device()
        self.conditions = Conditions(codec, self.device)
        self.network = RowGenerator(recipe.embedding, self.conditions.count, recipe.generator_layers, codec.width, seed)
        self.network.to(self.device).eval()

    @classmethod
    def fit(cls, recipe: CTGANRecipe, table: Table, training: Training) -> Self:
        codec = ModeCodec.fit(table, recipe.max_modes, derive_seed(training.seed, "mixtures"))
        model = cls(recipe, codec, derive_seed(training.seed, "generator"))
        Trainer(model.network, recipe, codec, table, training).run()
        return model

    @torch.no_grad()
    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        rng = torch.Generator(self.device).manual_seed(seed)
        parts = []
        for chunk in torch.arange(rows).split(_CHUNK_ROWS):
            conditions = self.conditions.for_sampling(len(chunk), rng)
            output = self.network(conditions, rng)
            parts.append(self.codec.draw(output, rng))
        return Table.concat(parts)

    def state(self) -> State:
        return State({**weights_of(self.network), **self.codec.arrays()})

    @classmethod
    def restore(cls, recipe: CTGANRecipe, schema: Schema, state: State) -> Self:
        model = cls(recipe, ModeCodec.restore(schema, state), seed=0)
        load_weights(model.network, state.arrays)
        return model
