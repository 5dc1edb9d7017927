"""A model that was trained elsewhere and saved, in the form in which an audit probes and fine-tunes it."""

import hashlib
import json

import safetensors.numpy
import torch

from raytab.generators.base import Autoencoding, Denoising, Generator
from raytab.generators.saving import pack
from raytab.support.caching import cached_property
from raytab.tables import Table
from raytab.tables.recoding import recoded


class SavedModel(Denoising):
    """A saved diffusion model that takes rows in the audit's codes.

    The audit numbers all labels in their natural order. Were the model's codes kept, and new labels put after them,
    a high code would mark a non-member for every attack.
    """

    def __init__(self, generator: Generator) -> None:
        assert isinstance(generator, Denoising)
        self.generator: Generator = generator
        self._denoiser: Denoising = generator
        self.recipe = generator.recipe

    @cached_property
    def key(self) -> str:
        """A digest of the whole model, which is part of the key of each model that is fine-tuned from it."""
        packed = pack(self.generator)
        content = hashlib.sha256(json.dumps(packed.facts, sort_keys=True).encode())
        content.update(safetensors.numpy.save(packed.arrays))
        return content.hexdigest()[:32]

    def recode(self, table: Table) -> Table:
        """Return `table` with the model's own schema and codes."""
        return recoded(table, self.generator.schema)

    @property
    def timesteps(self) -> int:
        return self._denoiser.timesteps

    def encode(self, table: Table) -> torch.Tensor:
        return self._denoiser.encode(self.recode(table))

    def residuals(self, x: torch.Tensor, noise: torch.Tensor, t: int) -> torch.Tensor:
        return self._denoiser.residuals(x, noise, t)


class SavedLatentModel(SavedModel, Autoencoding):
    """A saved latent diffusion model, whose autoencoder also takes rows in the audit's codes."""

    def reconstruction_errors(self, table: Table) -> torch.Tensor:
        assert isinstance(self.generator, Autoencoding)
        return self.generator.reconstruction_errors(self.recode(table))
