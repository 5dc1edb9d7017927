"""TabDiff's settings. The defaults suit a CPU; `docs/generators.md` lists the paper's."""

from typing import ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from raytab.generators.nn.epochs import EpochRecipe
from raytab.generators.nn.layers import mlp_flops
from raytab.tables import Schema


class TabDiffRecipe(EpochRecipe):
    """The size of TabDiff's network, and how it is trained and sampled."""

    usual_epochs: ClassVar[int] = 2000
    step_budget: ClassVar[int] = 4000

    name: str = "tabdiff"
    token_width: PositiveInt = 4
    transformer_layers: PositiveInt = 2
    feed_forward: PositiveInt = 32
    embedding: int = Field(128, ge=2, multiple_of=2)  # the width of a whole row's vector, and of time's
    layers: tuple[PositiveInt, ...] = Field((256, 256, 128), min_length=1)
    learn_schedules: bool = True
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 3e-3
    plateau: PositiveInt = 50  # epochs without a better loss before the rate falls by a tenth
    patience: PositiveInt | None = None  # epochs without a better loss before training stops
    sampling_steps: int = Field(50, ge=2)

    def pass_flops(self, schema: Schema) -> float:
        columns = len(schema.features)
        token = self.token_width
        block = 2 * columns * token * (3 * token + 2 * columns + 2 * self.feed_forward)
        trunk = mlp_flops((columns * token, self.embedding, *self.layers, columns * token))
        time = mlp_flops([self.embedding] * 3)
        return 2 * self.transformer_layers * block + trunk + time

    def training_flops(self, rows: int, schema: Schema) -> float:
        return 3 * self.epochs_for(rows) * rows * self.pass_flops(schema)

    def sampling_flops(self, rows: int, schema: Schema) -> float:
        return rows * (2 * self.sampling_steps - 1) * self.pass_flops(schema)
