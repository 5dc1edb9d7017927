"""The gradient of the denoising loss, written out by hand.

Autograd would cast every weight and allocate every gradient on each step. Here all weights share one buffer
and all gradients another, so a step has one cast and one optimiser kernel, and nothing waits for the host.
"""

from collections import defaultdict
from collections.abc import Hashable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import linear, silu

from raytab.generators.tabddpm.network import Denoiser, sinusoids

Layer = tuple[Tensor, Tensor]  # weight and bias
_NARROW = 32  # a product with fewer columns than this is faster transposed


class FlatDenoiser:
    """Takes over a network's weights: updating `weights` updates the network."""

    def __init__(self, network: Denoiser, timesteps: int, dtype: torch.dtype) -> None:
        self.weights = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
        torch.nn.utils.vector_to_parameters(self.weights, network.parameters())
        self.gradient = torch.zeros_like(self.weights)
        self._dtype = dtype
        self._cast_weights = self.weights.to(dtype)  # the same tensor in float32
        self._layers, self._cast_layers, self._gradients = (
            _views(flat, network) for flat in (self.weights, self._cast_weights, self.gradient)
        )
        self._sinusoids = sinusoids(torch.arange(timesteps, device=self.weights.device))
        # Each wide product has a buffer of its own, sized on first use. Fresh memory would be faulted in on every step.
        self._wide: dict[Hashable, Tensor] = defaultdict(partial(self._cast_weights.new_empty, 0))
        self._last = self.weights.new_empty(0)

    def backpropagate(self, x: Tensor, t: Tensor, epsilon: Tensor) -> Tensor:
        """Fill `gradient` for the mean squared error in ε, and return that error."""
        project, output = self._layers[2], self._layers[-1]
        time_in, time_out, _, *hidden, _ = self._cast_layers
        self._cast_weights.copy_(self.weights)

        # Embed each timestep once, unless there are more of them than rows.
        tabulate = len(self._sinusoids) < len(t)
        waves = (self._sinusoids if tabulate else self._sinusoids[t]).to(self._dtype)
        before_silu = linear(waves, *time_in)
        after_silu = silu(before_silu)
        time = linear(after_silu, *time_out)
        activations = [linear(x, *project).add_(time.index_select(0, t) if tabulate else time).to(self._dtype)]
        for index, (weight, bias) in enumerate(hidden):
            activations.append(torch.addmm(bias, activations[-1], weight.T, out=self._wide["up", index]).relu_())
        last = self._last.resize_(activations[-1].shape).copy_(activations[-1])
        error = linear(last, *output).sub_(epsilon)

        delta = error * (2 / error.numel())
        self._record(-1, delta, last)
        delta = self._wide["top"].resize_(last.shape).copy_(torch.mm(delta, output[0], out=last))
        for index in reversed(range(len(hidden))):
            torch.ops.aten.threshold_backward.grad_input(delta, activations.pop(), 0, grad_input=delta)
            self._record(3 + index, delta, activations[-1])
            delta = torch.mm(delta, hidden[index][0], out=self._wide["down", index])
        full = delta.float()
        self._record(2, full, x)
        if tabulate:
            delta = full.new_zeros(time.shape).index_add_(0, t, full).to(self._dtype)
        self._record(1, delta, after_silu)
        self._record(0, torch.ops.aten.silu_backward(delta @ time_out[0], before_silu), waves)
        return error.square().mean()

    def _record(self, layer: int, delta: Tensor, inputs: Tensor) -> None:
        weight, bias = self._gradients[layer]
        weight.copy_((inputs.T @ delta).T if inputs.shape[1] < _NARROW else delta.T @ inputs)
        bias.copy_(delta.sum(dim=0))


def _views(flat: Tensor, network: Denoiser) -> list[Layer]:
    parameters = list(network.parameters())
    parts = flat.split([parameter.numel() for parameter in parameters])
    shaped = [part.view_as(parameter) for part, parameter in zip(parts, parameters, strict=True)]
    return list(zip(shaped[::2], shaped[1::2], strict=True))
