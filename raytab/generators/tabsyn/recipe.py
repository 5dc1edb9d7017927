"""TabSyn's settings. The defaults suit a CPU; `docs/generators.md` lists the paper's."""

from pydantic import Field, PositiveFloat, PositiveInt

from raytab.generators.base import Recipe
from raytab.generators.nn.layers import mlp_flops
from raytab.tables import Schema


class TabSynRecipe(Recipe):
    """The sizes of TabSyn's autoencoder and denoiser, and how each is trained."""

    name: str = "tabsyn"
    token_width: PositiveInt = 4
    transformer_layers: PositiveInt = 2
    feed_forward: PositiveInt = 32
    autoencoder_steps: PositiveInt = 1000
    autoencoder_learning_rate: PositiveFloat = 2e-2
    beta: tuple[PositiveFloat, PositiveFloat] = (1e-2, 1e-3)  # the weight of the KL term at the first and last step
    embedding: int = Field(128, ge=2, multiple_of=2)  # the width of the denoiser's input, and of the noise level's
    layers: tuple[PositiveInt, ...] = Field((256, 256, 128), min_length=1)
    steps: PositiveInt = 6000  # of the denoiser
    learning_rate: PositiveFloat = 3e-3
    batch_size: PositiveInt = 256
    sampling_steps: int = Field(50, ge=2)

    def pass_flops(self, schema: Schema) -> float:
        latent = len(schema.features) * self.token_width
        return mlp_flops((latent, self.embedding, *self.layers, latent)) + mlp_flops([self.embedding] * 3)

    def training_flops(self, rows: int, schema: Schema) -> float:
        columns = len(schema.features)
        block = 2 * columns * self.token_width * (3 * self.token_width + 2 * columns + 2 * self.feed_forward)
        autoencoder = 3 * self.transformer_layers * block
        return 3 * self.batch_size * (self.autoencoder_steps * autoencoder + self.steps * self.pass_flops(schema))

    def sampling_flops(self, rows: int, schema: Schema) -> float:
        return rows * (2 * self.sampling_steps - 1) * self.pass_flops(schema)
