"""The denoiser: a token for each column, a transformer, an MLP, a second transformer, and heads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from raytab.generators.nn.layers import linear, mlp, uniform
from raytab.generators.nn.transformer import transformer
from raytab.generators.tabdiff.recipe import TabDiffRecipe
from raytab.generators.tabdiff.schedule import FIXED_RHO, power_mean


class Denoiser(nn.Module):
    """Predicts clean rows from noisy numbers and partly masked labels.

    `numeric` is the number of numeric columns, and `labels` the number of labels in each discrete one.
    """

    starts: Tensor  # where each discrete column's labels begin among all labels
    frequencies: Tensor

    def __init__(self, recipe: TabDiffRecipe, numeric: int, labels: Sequence[int], seed: int) -> None:
        super().__init__()
        rng = torch.Generator().manual_seed(seed)
        token = recipe.token_width
        width = recipe.embedding
        columns = numeric + len(labels)
        self.numeric = numeric
        self.labels = list(labels)
        self.register_buffer("starts", torch.tensor([0, *labels]).cumsum(0)[:-1], persistent=False)
        frequencies = 10_000 ** -(torch.arange(width // 2) / (width // 2))
        self.register_buffer("frequencies", frequencies, persistent=False)

        # Kaiming-uniform with a = √5 comes to this bound.
        self.number_tokens = uniform((token, numeric, 1), token**-0.5, rng)
        self.label_tokens = uniform((token, sum(labels)), token**-0.5, rng)
        self.mask_tokens = uniform((token, len(labels), 1), token**-0.5, rng)
        self.column_bias = uniform((token, columns, 1), token**-0.5, rng)
        self.encoder = transformer(token, recipe.feed_forward, recipe.transformer_layers, rng)
        self.project = linear(token * columns, width, rng)
        self.time = mlp((width, width, width), nn.SiLU, rng)
        self.trunk = mlp((width, *recipe.layers, token * columns), nn.SiLU, rng)
        self.decoder = transformer(token, recipe.feed_forward, recipe.transformer_layers, rng)
        self.number_heads = uniform((token, numeric, 1), _xavier(token, numeric), rng)
        self.label_heads = nn.ParameterList(uniform((n, token), _xavier(token, n), rng) for n in labels)
        self.label_bias = uniform((sum(labels), 1), token**-0.5, rng)

    def forward(
        self, numbers: Tensor, codes: Tensor, masked: Tensor, t: Tensor, sigma: Tensor
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the denoised numbers, and each discrete column's logits as labels × rows.

        The numbers are scaled on the way in and out by EDM's preconditioning (Karras et al., 2022). `masked` is 1
        where a code is hidden and 0 elsewhere. `t` and `sigma` may have one row that serves for all.
        """
        scale = (1 + sigma**2).rsqrt()
        tokens = self.encoder(self._tokenize(numbers * scale, codes, masked))
        time = self._embed_time(t)
        h = self.trunk(self.project(tokens.flatten(0, 1).T) + time)
        tokens = self.decoder(h.T.contiguous().view(tokens.shape))

        number_tokens, label_tokens = tokens.split([self.numeric, len(self.labels)], dim=1)
        predicted = (number_tokens * self.number_heads).sum(dim=0).T
        denoised = numbers * scale**2 + sigma * scale * predicted
        return denoised, self._logits(label_tokens)

    def _embed_time(self, t: Tensor) -> Tensor:
        angles = power_mean(t, FIXED_RHO).log() / 4 * self.frequencies
        return self.time(torch.cat([angles.sin(), angles.cos()], dim=1))

    def _logits(self, label_tokens: Tensor) -> list[Tensor]:
        if not self.labels:
            return []
        columns = zip(self.label_bias.split(self.labels), self.label_heads, label_tokens.unbind(1), strict=True)
        return [torch.addmm(bias, head, tokens) for bias, head, tokens in columns]

    def _tokenize(self, numbers: Tensor, codes: Tensor, masked: Tensor) -> Tensor:
        shown = _take_columns(self.label_tokens, (codes + self.starts).T.flatten())
        # A blend and not a lookup, so that the gradient reaches the masking schedule.
        hidden = masked.T.contiguous()
        labels = shown.view(len(shown), *hidden.shape) * (1 - hidden) + self.mask_tokens * hidden
        return torch.cat([self.number_tokens * numbers.T.contiguous(), labels], dim=1) + self.column_bias


def _xavier(inputs: int, outputs: int) -> float:
    """Return the bound of Xavier's uniform initialisation at gain 1/√2."""
    return (3 / (inputs + outputs)) ** 0.5


def _take_columns(matrix: Tensor, index: Tensor) -> Tensor:
    """Return `matrix[:, index]`, by the operation whose gradient this device sums in a fixed order."""
    return matrix[:, index] if matrix.is_cuda else matrix.index_select(1, index)
