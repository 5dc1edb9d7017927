"""The baseline: TabDDPM in plain eager float32, with autograd, stock AdamW and the network as it is defined.

It draws the random numbers that raytab does, so that two runs differ only by their arithmetic.
As a job's generator, it is `eager:EagerTabDDPM`.
"""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor

from raytab.generators import Training
from raytab.generators.tabddpm import TabDDPM
from raytab.generators.tabddpm.network import Denoiser
from raytab.generators.tabddpm.recipe import TabDDPMRecipe
from raytab.support.seeds import derive_seed
from raytab.tables import Table
from raytab.tables.geometry.quantiles import GaussianCodec


class EagerTabDDPM(TabDDPM):
    fine_tunes = False

    @classmethod
    def fit(cls, recipe: TabDDPMRecipe, table: Table, training: Training) -> Self:
        codec = GaussianCodec.fit(table)
        model = cls(recipe, codec, Denoiser(codec.width, recipe.layers, derive_seed(training.seed, "weights")))
        step = model.training_step(table, derive_seed(training.seed, "batches"))
        for done in range(recipe.steps):
            step(recipe.learning_rate * (1 - done / recipe.steps))
        return model

    def training_step(self, table: Table, seed: int) -> Callable[[float], None]:
        """A function of the learning rate."""
        recipe, data, rng = self.recipe, self.encode(table), torch.Generator(self.device).manual_seed(seed)
        optimizer = torch.optim.AdamW(self.network.parameters(), weight_decay=recipe.weight_decay)
        draw = {"generator": rng, "device": self.device}

        def step(learning_rate: float) -> None:
            x = data[torch.randint(len(data), (recipe.batch_size,), **draw)]
            t, epsilon = torch.randint(recipe.timesteps, (len(x),), **draw), torch.randn(x.shape, **draw)
            noisy = self.schedule.signal[t, None] * x + self.schedule.noise[t, None] * epsilon
            optimizer.param_groups[0]["lr"] = learning_rate
            optimizer.zero_grad()
            (self.network(noisy, t) - epsilon).square().mean().backward()
            optimizer.step()

        return step

    @torch.no_grad()
    def denoise(self, rows: int, rng: torch.Generator, bound: float | None = None, *_: object, **__: object) -> Tensor:
        x = torch.randn(rows, self.codec.width, generator=rng, device=self.device)
        for t in reversed(range(self.timesteps)):
            beta, signal, noise = self.schedule.beta[t], self.schedule.signal[t], self.schedule.noise[t]
            epsilon = self.network(x, torch.full((rows,), t, device=self.device))
            if bound:
                epsilon = epsilon.clamp((x - bound * signal) / noise, (x + bound * signal) / noise)
            x = (x - beta / noise * epsilon) / (1 - beta).sqrt()
            if t:
                x += beta.sqrt() * torch.randn(x.shape, generator=rng, device=self.device)
        return x

    @torch.no_grad()
    def residuals(self, x: Tensor, noise: Tensor, t: int) -> Tensor:
        noisy = self.schedule.signal[t] * x[:, None] + self.schedule.noise[t] * noise
        parts = noisy.flatten(0, 1).split(2**18 if x.is_cuda else 4096)  # larger ones would slow it on a CPU
        predicted = [self.network(part, torch.full((len(part),), t, device=self.device)) for part in parts]
        return torch.cat(predicted).view_as(noisy) - noise
