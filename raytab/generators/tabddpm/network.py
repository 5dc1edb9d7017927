"""The denoiser in its plain form, and the faster form in which it is evaluated."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from raytab.generators.nn.layers import linear
from raytab.support.devices import has_bfloat16, spare_bytes

EMBEDDING = 128
# Activations of one layer. On a CPU they should stay in cache, yet be rows enough to pay for reading the weights.
_CPU_CHUNK_BYTES = 2**21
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
        rng = torch.Generator().manual_seed(seed)
        self.linears = nn.ModuleList(linear(a, b, rng) for a, b in shapes)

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
        # oneDNN's ReLU turns NaN into 0, so a broken model would seem to be one that leaks nothing.
        pack = device.type == "cpu" and has_bfloat16(device) and all(w.isfinite().all() for w in network.parameters())
        self.hidden = [_frozen_relu_layer(layer.weight.to(dtype), layer.bias.to(dtype), pack) for layer in hidden]
        self.output, self.dtype = output, dtype
        widest = max(layer.out_features for layer in network.layers)
        self.chunk = max(spare_bytes(device, _CPU_CHUNK_BYTES) // (4 * widest), _FEWEST_ROWS)

    @torch.no_grad()
    def __call__(self, x: Tensor, t: int | Tensor) -> Tensor:
        return torch.cat([self._predict(part, t) for part in x.split(self.chunk)])

    def _predict(self, x: Tensor, t: int | Tensor) -> Tensor:
        h = torch.addmm(self.biases[t], x, self.input).to(self.dtype).relu_()
        for layer in self.hidden:
            h = layer(h)
        return self.output(h.float())


def _frozen_relu_layer(weight: Tensor, bias: Tensor, pack: bool) -> Callable[[Tensor], Tensor]:
    if not pack:
        return lambda h: nn.functional.linear(h, weight, bias).relu_()
    # The oneDNN kernels that torch.compile would pick, without the compiler. `linear` repacks the weight on each call.
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _FEWEST_ROWS)
    return lambda h: torch.ops.mkldnn._linear_pointwise(h, packed, bias, "relu", [], "")
