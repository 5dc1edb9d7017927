"""Fitting, sampling and saving a TabDDPM."""

from typing import Self

import torch
from torch import Tensor

from raytab.generators.base import NO_JOURNAL, Denoising, Generator, Journal, State, Training
from raytab.generators.nn.layers import load_weights, weights_of
from raytab.generators.tabddpm.guidance import Guidance
from raytab.generators.tabddpm.network import Denoiser, FoldedDenoiser
from raytab.generators.tabddpm.recipe import TabDDPMRecipe
from raytab.generators.tabddpm.sampler import denoise
from raytab.generators.tabddpm.schedule import Schedule
from raytab.generators.tabddpm.training import train
from raytab.support.caching import cached_property
from raytab.support.devices import best_device, hidden_dtype
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table
from raytab.tables.geometry.quantiles import GaussianCodec, NormalQuantiles

# A row has diverged if an encoded value lies beyond ±this, where it would decode to a training column's exact extreme.
_PLAUSIBLE = 6.0
_UNSTABLE_SHARE = 0.05  # of the rows; a sound model loses under 1%


class TabDDPM(Generator, Denoising):
    """A fitted TabDDPM, which can be sampled, fine-tuned and probed by the white-box attacks."""

    recipe_class = TabDDPMRecipe
    gpu_use = "torch"
    fine_tunes = True
    recipe: TabDDPMRecipe

    def __init__(self, recipe: TabDDPMRecipe, codec: GaussianCodec, network: Denoiser) -> None:
        self.recipe = recipe
        self.codec = codec
        self.schema = codec.schema
        self.device = best_device()
        self.network = network.to(self.device)
        self.schedule = Schedule.cosine(recipe.timesteps, self.device)

    @classmethod
    def fit(cls, recipe: TabDDPMRecipe, table: Table, training: Training) -> Self:
        """Return a model trained on `table`, from new weights or from a copy of `training.parent`."""
        if training.parent:
            # The parent's codec is kept, because its weights mean nothing under another encoding.
            model = cls.restore(recipe, table.schema, training.parent.state())
        else:
            codec = GaussianCodec.fit(table)
            network = Denoiser(codec.width, recipe.layers, derive_seed(training.seed, "weights"))
            model = cls(recipe, codec, network)
        train(model.network, recipe, model.encode(table), training)
        return model

    @cached_property
    def _predict(self) -> FoldedDenoiser:
        """The denoiser in its fast form. It derives its weights on first use, so training must be over by then."""
        dtype = hidden_dtype(self.recipe.precision, self.device)
        return FoldedDenoiser(self.network, self.timesteps, dtype)

    def __getstate__(self) -> dict[str, object]:
        """Return the attributes to pickle. `_predict` is left out, because its weights are packed for this CPU."""
        return {name: value for name, value in vars(self).items() if name != "_predict"}

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL, guidance: Guidance | None = None) -> Table:
        """Return `rows` synthetic rows, each steered toward its label if there is `guidance`.

        If many rows diverge, all are drawn again without the noisiest timestep, which is the usual cause.
        A row that still diverges is drawn again up to three times, the last time clipped to the plausible range.
        The journal gets a warning if more than 1% of the rows needed clipping.

        Raises:
            RunError: Some values are NaN even after clipping.
        """
        rng = torch.Generator(self.device).manual_seed(seed)
        x = self.denoise(rows, rng, journal=journal, guidance=guidance)
        unstable = len(_diverged_rows(x)) > _UNSTABLE_SHARE * rows
        if unstable:  # the rows that survived such a start are not a fair sample either
            x = self.denoise(rows, rng, journal=journal, skip_noisiest=True, guidance=guidance)
        for bound in (None, None, _PLAUSIBLE):
            diverged = _diverged_rows(x)
            if diverged:
                own = guidance.take(diverged) if guidance else None
                x[diverged] = self.denoise(len(diverged), rng, bound, journal, skip_noisiest=unstable, guidance=own)
        clipped = len(diverged)
        if clipped > rows / 100:
            journal.warn(f"{clipped:,} of {rows:,} rows kept diverging and were clipped. Train the model for longer.")
        if x.isnan().any():
            raise RunError("sampling diverged. Raise generator.steps or lower generator.learning_rate.")
        return self.codec.decode(x.cpu().numpy())

    def denoise(
        self,
        rows: int,
        rng: torch.Generator,
        bound: float | None = None,
        journal: Journal = NO_JOURNAL,
        skip_noisiest: bool = False,
        guidance: Guidance | None = None,
    ) -> Tensor:
        """Draw `rows` encoded rows from `rng`, as rows × d. A `bound` clips each step's estimate of the clean row."""
        x = torch.randn(rows, self.codec.width, generator=rng, device=self.device)
        predict = guidance.steer(self._predict, self.schedule) if guidance else self._predict
        return denoise(predict, self.schedule, x, rng, bound, journal, skip_noisiest)

    @property
    def timesteps(self) -> int:
        """The number of timesteps in the noise schedule."""
        return self.recipe.timesteps

    def encode(self, table: Table) -> Tensor:
        """Return `table` as normal quantiles and missing-value flags, shaped rows × d, on the model's device."""
        return torch.from_numpy(self.codec.encode(table)).to(self.device)

    def residuals(self, x: Tensor, noise: Tensor, t: int) -> Tensor:
        """Return the predicted minus the true noise at timestep `t`, for every encoded row and noise vector.

        `x` is rows × d, `noise` is noises × d, and the result is rows × noises × d.
        """
        noisy = self.schedule.signal[t] * x[:, None] + self.schedule.noise[t] * noise
        predicted = self._predict(noisy.flatten(0, 1), t)
        return predicted.view_as(noisy).sub_(noise)

    def state(self) -> State:
        """Return the network's weights and the codec's arrays."""
        return State({**weights_of(self.network), "knots": self.codec.quantiles.knots, "seen": self.codec.seen})

    @classmethod
    def restore(cls, recipe: TabDDPMRecipe, schema: Schema, state: State) -> Self:
        """Rebuild a model from its recipe, its schema and what `state` returned."""
        quantiles = NormalQuantiles(state.arrays["knots"])
        codec = GaussianCodec(schema, quantiles, state.arrays["seen"])
        network = Denoiser(codec.width, recipe.layers, seed=0)
        load_weights(network, state.arrays)
        return cls(recipe, codec, network)


def _diverged_rows(x: Tensor) -> list[int]:
    """Return the positions of the encoded rows that hold a NaN or a value beyond ±`_PLAUSIBLE`."""
    plausible = (x.abs() <= _PLAUSIBLE).all(dim=1)
    return (~plausible).nonzero()[:, 0].tolist()
