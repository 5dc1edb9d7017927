"""TabSyn's training: first the autoencoder, and then the denoiser on the latent vectors of the training rows.

The paper lowers β and the learning rates when a loss stalls, which takes thousands of epochs and some held-out rows.
Here they follow fixed schedules, so that a short run ends where a long one does and every row is trained on.
"""

import torch
from torch import Tensor

from raytab.generators.base import Journal
from raytab.generators.nn.epochs import EpochLoop
from raytab.generators.tabsyn.networks import Networks
from raytab.generators.tabsyn.recipe import TabSynRecipe
from raytab.support.caching import cached_property
from raytab.support.errors import RunError

_STEPS_BETWEEN_SYNCS = 100  # reading the loss makes the host wait for the GPU
_WARM_UP = 0.05  # the share of each stage over which its learning rate rises


class Trainer:
    """Trains `networks` in place on rows that are given as their `numbers` and `codes`."""

    def __init__(self, networks: Networks, recipe: TabSynRecipe, numbers: Tensor, codes: Tensor, seed: int) -> None:
        self.networks = networks
        self.recipe = recipe
        self.numbers = numbers
        self.codes = codes
        self.rng = torch.Generator(numbers.device).manual_seed(seed)
        self.autoencoder_optimizer = torch.optim.Adam(networks.autoencoder.parameters(), fused=True)
        self.denoiser_optimizer = torch.optim.Adam(networks.denoiser.parameters(), fused=True)

    def run(self, journal: Journal) -> None:
        """Train both stages, from the journal's checkpoint if it has one. Raise `RunError` if either diverges."""
        stages = [
            (self._autoencoder_step, self.recipe.autoencoder_steps, "autoencoder_learning_rate"),
            (self._denoiser_step, self.recipe.steps, "learning_rate"),
        ]
        rounds = [
            (step, range(first, min(first + _STEPS_BETWEEN_SYNCS, steps)), setting)
            for step, steps, setting in stages
            for first in range(0, steps, _STEPS_BETWEEN_SYNCS)
        ]
        loop = EpochLoop(self.networks, [self.autoencoder_optimizer, self.denoiser_optimizer], self.rng)
        for index in loop.epochs(len(rounds), journal):
            step, numbers, setting = rounds[index]
            for number in numbers:
                loss = step(number)
            if not loss.isfinite():
                raise RunError(f"training diverged by step {numbers.stop}. Lower generator.{setting}.")

    def _autoencoder_step(self, number: int) -> Tensor:
        share = (number + 0.5) / self.recipe.autoencoder_steps
        first, last = self.recipe.beta
        beta = first * (last / first) ** share
        rows = self._batch()
        loss = self.networks.autoencoder.loss(self.numbers[rows], self.codes[rows], beta, self.rng)
        return _descend(self.autoencoder_optimizer, loss, self.recipe.autoencoder_learning_rate, share)

    def _denoiser_step(self, number: int) -> Tensor:
        loss = self.networks.denoiser.loss(self._latents[self._batch()], self.rng)
        return _descend(self.denoiser_optimizer, loss, self.recipe.learning_rate, (number + 0.5) / self.recipe.steps)

    @cached_property
    def _latents(self) -> Tensor:
        """The training rows' centred latent vectors. The autoencoder must be finished before they are first used."""
        self.networks.center.zero_()  # a checkpoint may have set it
        latents = self.networks.latents(self.numbers, self.codes)
        self.networks.center.copy_(latents.mean(dim=0))
        return latents - self.networks.center

    def _batch(self) -> Tensor:
        return torch.randint(len(self.numbers), (self.recipe.batch_size,), generator=self.rng, device=self.rng.device)


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor, rate: float, share_done: float) -> Tensor:
    """Take one step down `loss`, and return it. The learning rate rises briefly, and then falls linearly to 0."""
    optimizer.param_groups[0]["lr"] = rate * min(share_done / _WARM_UP, 1 - share_done)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()
