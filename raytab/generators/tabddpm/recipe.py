"""TabDDPM's settings. The defaults suit a CPU; the paper's are in `jobs/`."""

import math
from itertools import pairwise
from typing import ClassVar, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from raytab.generators.base import Recipe
from raytab.generators.tabddpm.network import EMBEDDING
from raytab.support.devices import Precision
from raytab.tables import Schema


class TabDDPMRecipe(Recipe):
    """The size of TabDDPM's denoiser, the length of its noise schedule, and how it is trained."""

    can_shorten: ClassVar[bool] = True

    name: str = "tabddpm"
    layers: tuple[PositiveInt, ...] = Field((256, 256, 256, 256), min_length=1)  # the hidden layers' widths
    timesteps: int = Field(200, ge=10, le=100_000)
    steps: int = Field(8000, ge=1, le=2**24)  # AdamW counts steps in float32
    batch_size: PositiveInt = 512
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 1e-5
    precision: Precision = "auto"  # of the hidden layers

    def shortened(self, share: float, rate_share: float = 1) -> Self:
        """Return this recipe with `share` of its work, at `rate_share` of its learning rate.

        The batches are half as large, so that the little work makes more steps.
        """
        batch_size = math.ceil(self.batch_size / 2)
        steps = math.ceil(share * self.steps * self.batch_size / batch_size)
        changes = {"steps": steps, "batch_size": batch_size, "learning_rate": rate_share * self.learning_rate}
        return self.parse(self.model_dump() | changes)

    def pass_flops(self, schema: Schema) -> float:
        """Return the floating-point operations of one row's pass through the denoiser, without the time embedding."""
        width = len(schema.features)
        return 2.0 * sum(a * b for a, b in pairwise((width, EMBEDDING, *self.layers, width)))

    def training_flops(self, rows: int, schema: Schema) -> float:
        """Return the floating-point operations of training, which do not depend on the number of rows."""
        # A backward pass costs two forward passes.
        return 3 * self.steps * self.batch_size * self.pass_flops(schema)

    def sampling_flops(self, rows: int, schema: Schema) -> float:
        """Return the floating-point operations of sampling `rows` rows, with one pass for each row and timestep."""
        return rows * self.timesteps * self.pass_flops(schema)
