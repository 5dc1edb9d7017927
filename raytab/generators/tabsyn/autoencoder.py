"""TabSyn's variational autoencoder, which gives each column of a row a token of a few latent coordinates."""

from collections.abc import Iterable, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from raytab.generators.nn.layers import linear, uniform
from raytab.generators.nn.transformer import transformer
from raytab.generators.tabsyn.recipe import TabSynRecipe


class Autoencoder(nn.Module):
    """Maps rows to tokens and back. Tokens are width × columns × rows, with the numeric columns first.

    `numeric` is the number of numeric columns, and `labels` the number of labels in each discrete one.
    """

    starts: Tensor  # where each discrete column's labels begin among all labels

    def __init__(self, recipe: TabSynRecipe, numeric: int, labels: Sequence[int], rng: torch.Generator) -> None:
        super().__init__()
        width = recipe.token_width
        bound = width**-0.5
        self.numeric = numeric
        self.labels = list(labels)
        self.shape = (width, numeric + len(labels))  # of one row's tokens
        self.register_buffer("starts", torch.tensor([0, *labels]).cumsum(0)[:-1], persistent=False)
        self.summary_token = uniform((width, 1, 1), bound, rng)  # the encoders see it, and the latent drops it
        self.number_tokens = uniform((width, numeric, 1), bound, rng)
        self.label_tokens = uniform((sum(labels), width), bound, rng)
        self.column_bias = uniform((*self.shape, 1), bound, rng)
        size = (width, recipe.feed_forward, recipe.transformer_layers)
        self.mean = transformer(*size, rng)
        self.log_variance = transformer(*size, rng)
        self.decoder = transformer(*size, rng)
        self.number_heads = uniform((width, numeric, 1), bound, rng)
        self.label_heads = nn.ModuleList(linear(width, count, rng) for count in labels)

    def encode(self, numbers: Tensor, codes: Tensor) -> Tensor:
        """Return the mean of each row's tokens."""
        return self.mean(self._tokenize(numbers, codes))[:, 1:]

    def decode(self, tokens: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the numbers as rows × columns, and each discrete column's logits as labels × rows."""
        number_tokens, label_tokens = self.decoder(tokens).split([self.numeric, len(self.labels)], dim=1)
        heads = zip(cast(Iterable[nn.Linear], self.label_heads), label_tokens.unbind(1), strict=True)
        logits = [torch.addmm(head.bias[:, None], head.weight, token) for head, token in heads]
        return (number_tokens * self.number_heads).sum(dim=0).T, logits

    def errors(self, tokens: Tensor, numbers: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Decode `tokens`, and return each number's squared error and each label's cross-entropy, as rows × columns."""
        predicted, logits = self.decode(tokens)
        surprise = [
            -block.log_softmax(dim=0).gather(0, code[None]) for block, code in zip(logits, codes.T, strict=True)
        ]
        return (predicted - numbers).square(), torch.cat([numbers.new_empty(0, len(numbers)), *surprise]).T

    def loss(self, numbers: Tensor, codes: Tensor, beta: float, rng: torch.Generator) -> Tensor:
        """Return the mean squared error, plus the mean cross-entropy, plus `beta` times the mean KL divergence."""
        tokens = self._tokenize(numbers, codes)
        mean = self.mean(tokens)[:, 1:]
        log_variance = self.log_variance(tokens)[:, 1:]
        deviation = (log_variance / 2).exp()
        drawn = mean + deviation * torch.randn(mean.shape, generator=rng, device=mean.device)
        divergence = (mean.square() + deviation.square() - 1 - log_variance).mean() / 2
        return beta * divergence + sum(part.mean() for part in self.errors(drawn, numbers, codes) if part.numel())

    def _tokenize(self, numbers: Tensor, codes: Tensor) -> Tensor:
        labels = nn.functional.embedding(codes + self.starts, self.label_tokens).permute(2, 1, 0)
        tokens = torch.cat([self.number_tokens * numbers.T.contiguous(), labels], dim=1) + self.column_bias
        return torch.cat([self.summary_token.expand(-1, -1, len(numbers)), tokens], dim=1)
