"""A fitted TabDDPM."""

from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from raytab.generators.base import NO_JOURNAL, Denoising, Generator, Journal, State, Training
from raytab.generators.nn.layers import load_weights, weights_of
from raytab.generators.tabddpm.network import Denoiser, FoldedDenoiser
from raytab.generators.tabddpm.recipe import TabDDPMRecipe
from raytab.generators.tabddpm.sampler import denoise
from raytab.generators.tabddpm.schedule import Schedule
from raytab.generators.tabddpm.training import train
from raytab.support.devices import best_device, hidden_dtype
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table
from raytab.tables.geometry.quantiles import GaussianCodec, NormalQuantiles

_PLAUSIBLE = 6.0  # a sample beyond this would invert to a training column's exact extreme


class TabDDPM(Generator, Denoising):
    recipe_class = TabDDPMRecipe
    fine_tunes = True
    recipe: TabDDPMRecipe

    def __init__(self, recipe: TabDDPMRecipe, codec: GaussianCodec, network: Denoiser) -> None:
        self.recipe, self.codec, self.schema = recipe, codec, codec.schema
        self.device = best_device()
        self.network = network.to(self.device)
        self.schedule = Schedule.cosine(recipe.timesteps, self.device)

    @classmethod
    def fit(cls, recipe: TabDDPMRecipe, table: Table, training: Training) -> Self:
        if training.parent:  # with its transform, under which alone its weights mean anything
            model = cls.restore(recipe, table.schema, training.parent.state())
        else:
            codec = GaussianCodec.fit(table)
            model = cls(recipe, codec, Denoiser(codec.width, recipe.layers, derive_seed(training.seed, "weights")))
        train(model.network, recipe, model.encode(table), training)
        return model

    @cached_property
    def _predict(self) -> FoldedDenoiser:
        return FoldedDenoiser(self.network, self.timesteps, hidden_dtype(self.recipe.precision, self.device))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_predict"}  # packed for this CPU

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        rng = torch.Generator(self.device).manual_seed(seed)
        x = self.denoise(rows, rng, journal=journal)
        for bound in (None, None, _PLAUSIBLE):
            if stray := (~(x.abs() <= _PLAUSIBLE).all(dim=1)).nonzero()[:, 0].tolist():
                x[stray] = self.denoise(len(stray), rng, bound, journal)
        if len(stray) > rows / 100:
            journal.warn(
                f"{len(stray):,} of {rows:,} rows kept diverging and were clipped. Train the model for longer."
            )
        if x.isnan().any():
            raise RunError("sampling diverged. Raise generator.steps or lower generator.learning_rate.")
        return self.codec.decode(x.cpu().numpy())

    def denoise(
        self, rows: int, rng: torch.Generator, bound: float | None = None, journal: Journal = NO_JOURNAL
    ) -> Tensor:
        x = torch.randn(rows, self.codec.width, generator=rng, device=self.device)
        return denoise(self._predict, self.schedule, x, rng, bound, journal)

    @property
    def timesteps(self) -> int:
        return self.recipe.timesteps

    def encode(self, table: Table) -> Tensor:
        return torch.from_numpy(self.codec.encode(table)).to(self.device)

    def residuals(self, x: Tensor, noise: Tensor, t: int) -> Tensor:
        noisy = self.schedule.signal[t] * x[:, None] + self.schedule.noise[t] * noise
        return self._predict(noisy.flatten(0, 1), t).view_as(noisy).sub_(noise)

    def state(self) -> State:
        return State({**weights_of(self.network), "knots": self.codec.quantiles.knots, "seen": self.codec.seen})

    @classmethod
    def restore(cls, recipe: TabDDPMRecipe, schema: Schema, state: State) -> Self:
        codec = GaussianCodec(schema, NormalQuantiles(state.arrays["knots"]), state.arrays["seen"])
        network = Denoiser(codec.width, recipe.layers, seed=0)
        load_weights(network, state.arrays)
        return cls(recipe, codec, network)
