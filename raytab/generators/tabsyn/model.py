"""A fitted TabSyn."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from raytab.generators.base import NO_JOURNAL, Autoencoding, Denoising, Generator, Journal, State, Training
from raytab.generators.nn.layers import load_weights, weights_of
from raytab.generators.tabdiff.codec import MixedCodec, label_counts
from raytab.generators.tabsyn.diffusion import draw_latents
from raytab.generators.tabsyn.networks import CHUNK_ROWS, Networks
from raytab.generators.tabsyn.recipe import TabSynRecipe
from raytab.generators.tabsyn.training import Trainer
from raytab.support.devices import best_device
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table

# Noise is continuous, and the attacks see these levels of it. Their timesteps 3 to 9 then have σ from 0.07 to 0.8.
_ATTACK_SIGMAS = 0.02 * 1.5 ** np.arange(20)


class TabSyn(Generator, Denoising, Autoencoding):
    """A fitted TabSyn. The white-box attacks can probe both its latent denoiser and its autoencoder."""

    recipe_class = TabSynRecipe
    gpu_use = "torch"
    recipe: TabSynRecipe

    def __init__(self, recipe: TabSynRecipe, codec: MixedCodec, seed: int) -> None:
        self.recipe = recipe
        self.codec = codec
        self.schema = codec.gaussian.schema
        self.device = best_device()
        numeric = int((~codec.discrete).sum())
        self.networks = Networks(recipe, numeric, label_counts(self.schema), seed).to(self.device)

    @classmethod
    def fit(cls, recipe: TabSynRecipe, table: Table, training: Training) -> Self:
        model = cls(recipe, MixedCodec.fit(table), derive_seed(training.seed, "weights"))
        numbers, codes = model._inputs(table)
        Trainer(model.networks, recipe, numbers, codes, derive_seed(training.seed, "batches")).run(training.journal)
        return model

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        rng = torch.Generator(self.device).manual_seed(seed)
        parts = []
        for chunk in torch.arange(rows).split(CHUNK_ROWS[self.device.type]):
            latents = draw_latents(self.networks.denoiser, len(chunk), self.recipe.sampling_steps, rng)
            if not latents.isfinite().all():
                raise RunError("sampling diverged. Raise generator.steps or lower generator.learning_rate.")
            parts.append(self._decode(latents))
        return self.codec.decode(np.concatenate(parts))

    @torch.no_grad()
    def _decode(self, latents: Tensor) -> np.ndarray:
        """Return the rows of some latent vectors in the codec's encoding, with only labels that were trained on."""
        autoencoder = self.networks.autoencoder
        numbers, logits = autoencoder.decode(self.networks.tokens(latents))
        unseen = torch.tensor(~self.codec.seen, device=self.device)
        x = np.empty((len(latents), len(self.codec.discrete)), np.float32)
        x[:, ~self.codec.discrete] = numbers.cpu().numpy()
        start = 0
        for column, block in zip(np.flatnonzero(self.codec.discrete), logits, strict=True):
            barred = unseen[start : start + len(block), None]
            x[:, column] = block.masked_fill(barred, -torch.inf).argmax(dim=0).cpu().numpy()
            start += len(block)
        return x

    def _inputs(self, table: Table) -> tuple[Tensor, Tensor]:
        """Return the rows' numbers and codes, on this model's device."""
        x = self.codec.encode(table)
        numbers = torch.tensor(x[:, ~self.codec.discrete], device=self.device)
        return numbers, torch.tensor(x[:, self.codec.discrete], device=self.device).long()

    @property
    def timesteps(self) -> int:
        return len(_ATTACK_SIGMAS)

    def encode(self, table: Table) -> Tensor:
        """Return the rows' latent vectors, which are what the denoiser was trained on."""
        return self.networks.latents(*self._inputs(table))

    @torch.no_grad()
    def residuals(self, x: Tensor, noise: Tensor, t: int) -> Tensor:
        """Return the errors that `Denoising.residuals` describes, for each latent coordinate."""
        sigma = x.new_full((1, 1), _ATTACK_SIGMAS[t])
        chunk_rows = max(CHUNK_ROWS[self.device.type] // len(noise), 1)
        return torch.cat([self.networks.denoiser.errors(rows[:, None], noise, sigma) for rows in x.split(chunk_rows)])

    @torch.no_grad()
    def reconstruction_errors(self, table: Table) -> Tensor:
        """Return the squared error of each number, and then the cross-entropy of each label and missing-value flag."""
        numbers, codes = self._inputs(table)
        autoencoder = self.networks.autoencoder
        return torch.hstack(autoencoder.errors(autoencoder.encode(numbers, codes), numbers, codes))

    def state(self) -> State:
        return State({**weights_of(self.networks), **self.codec.arrays()})

    @classmethod
    def restore(cls, recipe: TabSynRecipe, schema: Schema, state: State) -> Self:
        model = cls(recipe, MixedCodec.restore(schema, state), seed=0)
        load_weights(model.networks, state.arrays)
        return model
