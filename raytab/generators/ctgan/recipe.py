"""CTGAN's settings. The defaults are those of "Risk In Context", Appendix A."""

from typing import ClassVar, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from raytab.generators.modes import width_bound
from raytab.generators.nn.epochs import EpochRecipe
from raytab.generators.nn.layers import mlp_flops
from raytab.tables import Schema


class CTGANRecipe(EpochRecipe):
    """The sizes of CTGAN's two networks, and how they are trained."""

    step_budget: ClassVar[int] = 6000

    name: str = "ctgan"
    embedding: PositiveInt = 128
    generator_layers: tuple[PositiveInt, ...] = Field((256, 256), min_length=1)
    critic_layers: tuple[PositiveInt, ...] = Field((256, 256), min_length=1)
    critic_steps: PositiveInt = 1
    pac: PositiveInt = 5  # rows that the critic judges together
    gradient_penalty: NonNegativeFloat = 10.0
    batch_size: int = Field(500, ge=2)  # drawn with replacement, so it may exceed the table
    learning_rate: PositiveFloat = 2e-4
    weight_decay: NonNegativeFloat = 1e-6
    max_modes: int = Field(10, ge=1, le=100)

    @model_validator(mode="after")
    def _whole_pacs(self) -> Self:
        if self.batch_size % self.pac:
            raise ValueError(f"batch_size ({self.batch_size}) must be a multiple of pac ({self.pac})")
        return self

    def steps_per_epoch(self, rows: int) -> int:
        """Return the number of whole batches in `rows` rows, and at least 1."""
        return max(rows // self.batch_size, 1)

    def training_flops(self, rows: int, schema: Schema) -> float:
        width = width_bound(schema, self.max_modes) + _condition_count(schema)
        critic_pass = mlp_flops((self.pac * width, *self.critic_layers)) / self.pac
        generator_pass = self.sampling_flops(1, schema)
        critic_step = generator_pass + 9 * critic_pass
        generator_step = 3 * generator_pass + 2 * critic_pass
        rows_drawn = self.epochs_for(rows) * self.steps_per_epoch(rows) * self.batch_size
        return rows_drawn * (self.critic_steps * critic_step + generator_step)

    def sampling_flops(self, rows: int, schema: Schema) -> float:
        inputs = self.embedding + _condition_count(schema)
        products = 0
        for outputs in (*self.generator_layers, width_bound(schema, self.max_modes)):
            products += inputs * outputs
            inputs += outputs
        return 2.0 * rows * products


def _condition_count(schema: Schema) -> int:
    return sum(len(column.labels) for column in schema.features)
