"""A transformer across a row's columns.

Tokens are width × columns × rows. A token is only four wide, so with rows last every normalisation and
softmax is vectorised across the batch instead of looping over it.
"""

import torch
from torch import Tensor, nn

from raytab.generators.nn.layers import linear

_BROADCAST_COLUMNS = 24  # beyond this, width × columns² × rows products outgrow the cache


class TokenNorm(nn.Module):
    """Applies LayerNorm over the first dimension, which is a token's width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width, 1, 1))
        self.bias = nn.Parameter(torch.zeros(width, 1, 1))

    def forward(self, tokens: Tensor) -> Tensor:
        centered = tokens - tokens.mean(dim=0)
        variance = (centered * centered).mean(dim=0)
        return centered * (variance + 1e-5).rsqrt() * self.weight + self.bias


class Block(nn.Module):
    """A pre-norm residual block: one attention head with no output projection, then a feed-forward layer.

    The `first` block of a transformer does not normalise its input.
    """

    def __init__(self, width: int, feed_forward: int, first: bool, rng: torch.Generator) -> None:
        super().__init__()
        self.attention_norm = nn.Identity() if first else TokenNorm(width)
        self.query_key_value = linear(width, 3 * width, rng)
        nn.init.zeros_(self.query_key_value.bias)
        self.feed_norm = TokenNorm(width)
        self.widen = linear(width, feed_forward, rng)
        self.narrow = linear(feed_forward, width, rng)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = _each_token(self.query_key_value, self.attention_norm(tokens)).chunk(3)
        tokens = tokens + _attend(query, key, value)
        hidden = _each_token(self.widen, self.feed_norm(tokens)).relu()
        return tokens + _each_token(self.narrow, hidden)


def transformer(width: int, feed_forward: int, layers: int, rng: torch.Generator) -> nn.Sequential:
    """Return `layers` blocks, which take and return tokens as width × columns × rows."""
    return nn.Sequential(*(Block(width, feed_forward, layer == 0, rng) for layer in range(layers)))


def _each_token(layer: nn.Linear, tokens: Tensor) -> Tensor:
    return torch.addmm(layer.bias[:, None], layer.weight, tokens.flatten(1)).unflatten(1, tokens.shape[1:])


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Apply scaled dot-product attention across each row's columns."""
    if query.shape[1] > _BROADCAST_COLUMNS:
        q, k, v = (part.permute(2, 1, 0)[:, None].contiguous() for part in (query, key, value))
        return nn.functional.scaled_dot_product_attention(q, k, v)[:, 0].permute(2, 1, 0)
    scaled_query = query * len(query) ** -0.5
    scores = (scaled_query[:, :, None] * key[:, None]).sum(dim=0)
    return (scores.softmax(dim=1) * value[:, None]).sum(dim=2)
