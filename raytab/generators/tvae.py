"""TVAE (Xu et al., 2019, section 4.5): a variational autoencoder over mode-normalised rows."""

from typing import ClassVar, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from raytab.generators.base import NO_JOURNAL, Generator, Journal, State, Training
from raytab.generators.modes import ModeCodec, width_bound
from raytab.generators.nn.epochs import EpochLoop, EpochRecipe
from raytab.generators.nn.layers import load_weights, mlp, mlp_flops, seeded_mlp, weights_of
from raytab.support.devices import best_device
from raytab.support.seeds import derive_rng, derive_seed
from raytab.tables import Schema, Table

_SPREAD_LIMITS = (0.01, 1.0)  # without a floor, a constant offset's likelihood has no maximum
_CHUNK_ROWS = 10_000


class TVAERecipe(EpochRecipe):
    """TVAE's settings."""

    step_budget: ClassVar[int] = 20_000

    name: str = "tvae"
    embedding: PositiveInt = 128
    layers: tuple[PositiveInt, ...] = Field((128, 128), min_length=1)  # of the encoder; the decoder mirrors it
    loss_factor: PositiveFloat = 2.0  # the weight of reconstruction against the KL term
    weight_decay: NonNegativeFloat = 1e-5
    max_modes: int = Field(10, ge=1, le=100)

    def training_flops(self, rows: int, schema: Schema) -> float:
        return 6 * self.epochs_for(rows) * self.sampling_flops(rows, schema)

    def sampling_flops(self, rows: int, schema: Schema) -> float:
        return rows * mlp_flops((width_bound(schema, self.max_modes), *self.layers, self.embedding))


class Decoder(nn.Module):
    """The half of the autoencoder that is saved: a network from latent vectors to rows, and each offset's noise."""

    def __init__(self, recipe: TVAERecipe, codec: ModeCodec, rng: torch.Generator) -> None:
        super().__init__()
        self.layers = mlp((recipe.embedding, *reversed(recipe.layers), codec.width), nn.ReLU, rng)
        self.spread = nn.Parameter(torch.full((len(codec.numeric),), 0.1))  # the paper's δ


class TVAE(Generator):
    """A fitted TVAE, which samples by decoding standard normal vectors. The encoder is dropped after training."""

    recipe_class = TVAERecipe
    gpu_use = "torch"
    recipe: TVAERecipe

    def __init__(self, recipe: TVAERecipe, codec: ModeCodec, seed: int) -> None:
        self.recipe = recipe
        self.codec = codec
        self.schema = codec.schema
        self.device = best_device()
        self.decoder = Decoder(recipe, codec, torch.Generator().manual_seed(seed)).to(self.device)

    @classmethod
    def fit(cls, recipe: TVAERecipe, table: Table, training: Training) -> Self:
        codec = ModeCodec.fit(table, recipe.max_modes, derive_seed(training.seed, "mixtures"))
        model = cls(recipe, codec, derive_seed(training.seed, "decoder"))
        model._train(table, training)
        return model

    def _train(self, table: Table, training: Training) -> None:
        recipe = self.recipe
        encoded = self.codec.encode(table, derive_rng(training.seed, "modes"))
        offsets, choices = (torch.tensor(part, device=self.device) for part in encoded)

        encoder_widths = (self.codec.width, *recipe.layers, 2 * recipe.embedding)
        encoder = seeded_mlp(encoder_widths, nn.ReLU, derive_seed(training.seed, "encoder"))
        autoencoder = nn.ModuleList([encoder, self.decoder]).to(self.device)
        optimizer = torch.optim.Adam(
            autoencoder.parameters(), recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )

        rng = torch.Generator(self.device).manual_seed(derive_seed(training.seed, "batches"))
        loop = EpochLoop(autoencoder, [optimizer], rng)
        for _ in loop.epochs(recipe.epochs_for(len(table)), training.journal):
            order = torch.randperm(len(table), generator=rng, device=self.device)
            for rows in order.split(recipe.batch_size):
                optimizer.zero_grad()
                self.loss(encoder, offsets[rows], choices[rows], rng).backward()
                optimizer.step()
                self.decoder.spread.detach().clamp_(*_SPREAD_LIMITS)

    def loss(self, encoder: nn.Module, offsets: Tensor, choices: Tensor, rng: torch.Generator) -> Tensor:
        """Return the negative evidence lower bound of a batch of encoded rows, per row and up to a constant."""
        mean, log_variance = encoder(self.codec.vectors(offsets, choices)).chunk(2, dim=1)
        deviation = (log_variance / 2).exp()
        z = mean + deviation * torch.randn(mean.shape, generator=rng, device=self.device)
        predicted, logits = self.codec.split(self.decoder.layers(z))
        spread = self.decoder.spread
        standardized = (offsets - predicted.T) / spread
        error = (standardized.square() / 2 + spread.log()).sum()
        for block, chosen in zip(logits, choices.T, strict=True):
            error = error - block.log_softmax(dim=0).gather(0, chosen[None]).sum()
        divergence = (mean.square() + deviation.square() - 1 - log_variance).sum() / 2
        return (self.recipe.loss_factor * error + divergence) / len(choices)

    @torch.no_grad()
    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        rng = torch.Generator(self.device).manual_seed(seed)
        parts = []
        for chunk in torch.arange(rows).split(_CHUNK_ROWS):
            z = torch.randn(len(chunk), self.recipe.embedding, generator=rng, device=self.device)
            parts.append(self.codec.draw(self.decoder.layers(z), rng, self.decoder.spread))
        return Table.concat(parts)

    def state(self) -> State:
        return State({**weights_of(self.decoder), **self.codec.arrays()})

    @classmethod
    def restore(cls, recipe: TVAERecipe, schema: Schema, state: State) -> Self:
        model = cls(recipe, ModeCodec.restore(schema, state), seed=0)
        load_weights(model.decoder, state.arrays)
        return model
