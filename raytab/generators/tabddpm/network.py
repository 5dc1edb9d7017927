"""The denoiser in its plain form, and the faster form in which it is evaluated."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

EMBEDDING = 128
# Activations of one layer. On a CPU they should stay in cache, yet be rows enough to pay for reading the weights.
_CHUNK_CELLS = {"cpu": 2**19, "cuda": 2**27}
_FEWEST_ROWS = 2048


def sinusoids(t: Tensor) -> Tensor:
    half = EMBEDDING // 2
    angles = t[:, None] * torch.exp(-math.log(10_000) * torch.arange(half, device=t.device) / half)
    return torch.cat([angles.cos(), angles.sin()], dim=1)


class Denoiser(nn.Module):
    """Predicts ε from x_t and t. `forward` is the definition that the fast paths are tested against."""

    def __init__(self, width: int, layers: Sequence[int], seed: int) -> None:
        super().__init__()
        shapes = [(EMBEDDING, EMBEDDING)] * 2 + list(pairwise((width, EMBEDDING, *layers, width)))
        self.linears = nn.ModuleList(nn.utils.skip_init(nn.Linear, a, b) for a, b in shapes)
        # torch's default initialisation, but from a seed of our own and not the process's.
        rng = torch.Generator().manual_seed(seed)
        for linear in self.layers:
            for parameter in linear.parameters():
                nn.init.uniform_(parameter, -(linear.in_features**-0.5), linear.in_features**-0.5, rng)

    @property
    def layers(self) -> list[nn.Linear]:
        """Two for time, the input projection, the hidden layers, and the output."""
        return cast(list[nn.Linear], list(self.linears))

    def embed_time(self, t: Tensor) -> Tensor:
        first, second, *_ = self.layers
        return second(nn.functional.silu(first(sinusoids(t))))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        _, _, project, *hidden, output = self.layers
        h = project(x) + self.embed_time(t)
        for layer in hidden:
            h = layer(h).relu()
        return output(h)


class FoldedDenoiser:
    """The denoiser for many rows at one t.

    No activation separates the input projection from the first hidden layer, so the two fold into one
    narrow float32 product, and the time embedding into that layer's bias.
    """

    @torch.no_grad()
    def __init__(self, network: Denoiser, timesteps: int, dtype: torch.dtype) -> None:
        _, _, project, first, *hidden, output = network.layers
        device = first.weight.device
        self.input = (first.weight @ project.weight).T.contiguous()
        self.biases = first(project.bias + network.embed_time(torch.arange(timesteps, device=device)))
        self.hidden = [(layer.weight.to(dtype), layer.bias.to(dtype)) for layer in hidden]
        self.output, self.dtype = output, dtype
        self.chunk = _CHUNK_CELLS[device.type] // max(layer.out_features for layer in network.layers)

    @torch.no_grad()
    def __call__(self, x: Tensor, t: int) -> Tensor:
        return torch.cat([self._predict(part, t) for part in x.split(max(self.chunk, _FEWEST_ROWS))])

    def _predict(self, x: Tensor, t: int) -> Tensor:
        h = torch.addmm(self.biases[t], x, self.input).to(self.dtype).relu_()
        for weight, bias in self.hidden:
            h = nn.functional.linear(h, weight, bias).relu_()
        return self.output(h.float())
