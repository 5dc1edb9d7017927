"""A fitted TabDiff."""

from typing import Self

import torch
from torch import Tensor

from raytab.generators.base import NO_JOURNAL, Denoising, Generator, Journal, State, Training
from raytab.generators.nn.layers import load_weights, weights_of
from raytab.generators.tabdiff.codec import MixedCodec, label_counts
from raytab.generators.tabdiff.diffusion import Diffusion
from raytab.generators.tabdiff.recipe import TabDiffRecipe
from raytab.generators.tabdiff.sampler import Sampler
from raytab.generators.tabdiff.training import Trainer
from raytab.support.devices import best_device
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table

_CHUNK_ROWS = {"cpu": 512, "cuda": 10_000}
_REDRAWS = 3
# Time is continuous, and the attacks see it in this many slices. Their timesteps 3 to 9 then have σ from
# 0.03 to 1 and a sixth to a half of the labels masked: enough noise to matter, too little to hide the row.
_TIMESTEPS = 20


class TabDiff(Generator, Denoising):
    """A fitted TabDiff, which can be sampled, fine-tuned and probed by the white-box attacks."""

    recipe_class = TabDiffRecipe
    gpu_use = "torch"
    fine_tunes = True
    recipe: TabDiffRecipe

    def __init__(self, recipe: TabDiffRecipe, codec: MixedCodec, seed: int) -> None:
        self.recipe = recipe
        self.codec = codec
        self.schema = codec.gaussian.schema
        self.device = best_device()
        self._discrete = torch.tensor(codec.discrete, device=self.device)
        numeric = int((~codec.discrete).sum())
        self.diffusion = Diffusion(recipe, numeric, label_counts(self.schema), seed).to(self.device)

    @classmethod
    def fit(cls, recipe: TabDiffRecipe, table: Table, training: Training) -> Self:
        if training.parent:
            # The parent's codec is kept, because its weights mean nothing under another encoding.
            model = cls.restore(recipe, table.schema, training.parent.state())
            model.codec = model.codec.with_labels_of(table)
        else:
            model = cls(recipe, MixedCodec.fit(table), derive_seed(training.seed, "weights"))
        numbers, codes = model._split(model.encode(table))
        Trainer(model.diffusion, recipe, numbers, codes.long(), training).run()
        return model

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        """Return `rows` synthetic rows. Any that diverge are drawn again, up to three times."""
        rng = torch.Generator(self.device).manual_seed(seed)
        x = self._denoise(rows, rng)
        for _ in range(_REDRAWS):
            diverged = ~x.isfinite().all(dim=1)
            if diverged.any():
                x[diverged] = self._denoise(int(diverged.sum()), rng)
        if not x.isfinite().all():
            raise RunError("sampling diverged. Raise generator.epochs or lower generator.learning_rate.")
        return self.codec.decode(x.cpu().numpy())

    def _denoise(self, rows: int, rng: torch.Generator) -> Tensor:
        seen = torch.tensor(self.codec.seen, device=self.device)
        parts = []
        for chunk in torch.arange(rows).split(_CHUNK_ROWS[self.device.type]):
            sampler = Sampler(self.diffusion, seen, len(chunk), rng)
            numbers, codes = sampler.run(self.recipe.sampling_steps)
            parts.append(self._join(numbers, codes))
        return torch.cat(parts)

    @property
    def timesteps(self) -> int:
        return _TIMESTEPS

    def encode(self, table: Table) -> Tensor:
        return torch.from_numpy(self.codec.encode(table)).to(self.device)

    @torch.no_grad()
    def residuals(self, x: Tensor, noise: Tensor, t: int) -> Tensor:
        """Return the errors that `Denoising.residuals` describes, for numbers and labels alike.

        A label is masked when its entry in the noise vector is in the lowest m(t) of the normal distribution. Its
        residual is then √(−ln p), and otherwise 0, so that a squared residual is a loss in every column.
        """
        time = torch.full((1, 1), (t + 0.5) / _TIMESTEPS, device=self.device)
        chance = self.diffusion.schedules.masking(time)
        chunk_rows = max(_CHUNK_ROWS[self.device.type] // len(noise), 1)
        parts = []
        for rows in x.split(chunk_rows):
            numbers, codes = self._split(rows.repeat_interleave(len(noise), dim=0))
            epsilon, label_noise = self._split(noise.repeat(len(rows), 1))
            masked = (torch.special.ndtr(label_noise) < chance).float()
            error, surprise = self.diffusion.errors(numbers, codes.long(), time, epsilon, masked)
            parts.append(self._join(error, surprise.sqrt()))
        return torch.cat(parts).view(len(x), *noise.shape)

    def _split(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return x[:, ~self._discrete], x[:, self._discrete]

    def _join(self, numeric: Tensor, discrete: Tensor) -> Tensor:
        x = numeric.new_empty(len(numeric), len(self._discrete))
        x[:, ~self._discrete] = numeric
        x[:, self._discrete] = discrete.float()
        return x

    def state(self) -> State:
        return State({**weights_of(self.diffusion), **self.codec.arrays()})

    @classmethod
    def restore(cls, recipe: TabDiffRecipe, schema: Schema, state: State) -> Self:
        model = cls(recipe, MixedCodec.restore(schema, state), seed=0)
        load_weights(model.diffusion, state.arrays)
        return model
