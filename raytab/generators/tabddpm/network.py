"""The denoiser in its plain form, and the faster form in which it is evaluated."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from raytab.generators.nn.layers import linear
from raytab.support.devices import has_bfloat16, spare_bytes

EMBEDDING = 128  # the width of a timestep's embedding, and of the projected row that it is added to
# Rows are evaluated in chunks. On a CPU, one layer's activations for a chunk should stay in cache, but a chunk needs
# enough rows to repay the cost of reading the weights.
_CPU_CHUNK_BYTES = 2**21
_FEWEST_ROWS = 2048


def sinusoids(t: Tensor) -> Tensor:
    """Return the cosines and sines that encode each timestep in `t`, as len(t) × `EMBEDDING`."""
    half = EMBEDDING // 2
    frequencies = torch.exp(-math.log(10_000) * torch.arange(half, device=t.device) / half)
    angles = t[:, None] * frequencies
    return torch.cat([angles.cos(), angles.sin()], dim=1)


class Denoiser(nn.Module):
    """A multilayer perceptron that predicts the noise ε in a noisy row x_t, given its timestep t.

    `forward` is the definition that the faster `FoldedDenoiser` and `FlatDenoiser` are tested against.

    Args:
        width: The length of an encoded row.
        layers: The width of each hidden layer.
        seed: The seed of the initial weights.
        outputs: The length of the output, if the network predicts something other than the noise.
    """

    def __init__(self, width: int, layers: Sequence[int], seed: int, outputs: int | None = None) -> None:
        super().__init__()
        time_shapes = [(EMBEDDING, EMBEDDING)] * 2
        row_shapes = list(pairwise((width, EMBEDDING, *layers, outputs or width)))
        rng = torch.Generator().manual_seed(seed)
        self.linears = nn.ModuleList(linear(inputs, outputs, rng) for inputs, outputs in time_shapes + row_shapes)

    @property
    def layers(self) -> list[nn.Linear]:
        """The linear layers in order: two that embed time, the input projection, the hidden layers, and the output."""
        return cast(list[nn.Linear], list(self.linears))

    def embed_time(self, t: Tensor) -> Tensor:
        """Return the learned embedding of each timestep in `t`, as len(t) × `EMBEDDING`."""
        first, second, *_ = self.layers
        h = nn.functional.silu(first(sinusoids(t)))
        return second(h)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        """Return the predicted noise for the noisy rows `x`, in the same shape. `t` holds each row's timestep."""
        _, _, project, *hidden, output = self.layers
        h = project(x) + self.embed_time(t)
        for layer in hidden:
            h = layer(h).relu()
        return output(h)


class FoldedDenoiser:
    """A faster form of a trained denoiser, for many rows that share one timestep. It computes no gradients.

    No activation separates the input projection from the first hidden layer, so the two fold into one
    narrow float32 product, and the time embedding into that layer's bias.

    Args:
        network: The trained denoiser. If its weights change, this form must be built again.
        timesteps: The number of timesteps, each of which gets a bias of its own.
        dtype: The number format of the hidden layers after the first.
    """

    @torch.no_grad()
    def __init__(self, network: Denoiser, timesteps: int, dtype: torch.dtype) -> None:
        _, _, project, first, *hidden, output = network.layers
        device = first.weight.device
        self.input = (first.weight @ project.weight).T.contiguous()
        time_embeddings = network.embed_time(torch.arange(timesteps, device=device))
        self.biases = first(project.bias + time_embeddings)
        pack = _can_pack(network, device)
        self.hidden = [_frozen_relu_layer(layer.weight.to(dtype), layer.bias.to(dtype), pack) for layer in hidden]
        self.output = output
        self.dtype = dtype
        row_bytes = 4 * max(layer.out_features for layer in network.layers)  # the widest layer, in float32
        self.chunk = max(spare_bytes(device, _CPU_CHUNK_BYTES) // row_bytes, _FEWEST_ROWS)

    @torch.no_grad()
    def __call__(self, x: Tensor, t: int | Tensor) -> Tensor:
        """Return the predicted noise for the noisy rows `x`, in the same shape. `t` is the timestep of them all."""
        return torch.cat([self._predict(part, t) for part in x.split(self.chunk)])

    def _predict(self, x: Tensor, t: int | Tensor) -> Tensor:
        h = torch.addmm(self.biases[t], x, self.input)
        h = h.to(self.dtype).relu_()
        for layer in self.hidden:
            h = layer(h)
        return self.output(h.float())


def _can_pack(network: Denoiser, device: torch.device) -> bool:
    """Return whether the hidden layers should run on oneDNN, with their weights packed into its own layout."""
    if device.type != "cpu" or not has_bfloat16(device):
        return False
    # oneDNN's ReLU turns NaN into 0, so a broken model would seem to be one that leaks nothing.
    return all(parameter.isfinite().all() for parameter in network.parameters())


def _frozen_relu_layer(weight: Tensor, bias: Tensor, pack: bool) -> Callable[[Tensor], Tensor]:
    """Return a function that applies a fixed linear layer and then ReLU, as one oneDNN kernel if `pack` is true."""
    if not pack:
        return lambda h: nn.functional.linear(h, weight, bias).relu_()
    # These are the kernels that torch.compile would pick. Plain `linear` would repack the weight on each call.
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, _FEWEST_ROWS)
    return lambda h: torch.ops.mkldnn._linear_pointwise(h, packed, bias, "relu", [], "")
