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
# These are positions in `Denoiser.layers`.
_TIME_IN, _TIME_OUT, _PROJECTION, _FIRST_HIDDEN = range(4)
_OUTPUT = -1


class FlatDenoiser:
    """A denoiser for training, with all its weights in the vector `weights` and their gradient in `gradient`.

    Args:
        network: The denoiser to train. Its parameters become views of `weights`, so updating that updates it.
        timesteps: The number of timesteps that it is trained at, from the least noisy.
        dtype: The number format of the time and hidden layers. The input projection and the output stay in float32.
    """

    def __init__(self, network: Denoiser, timesteps: int, dtype: torch.dtype) -> None:
        self.weights = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
        torch.nn.utils.vector_to_parameters(self.weights, network.parameters())
        self.gradient = torch.zeros_like(self.weights)
        self._dtype = dtype
        self._cast_weights = self.weights.to(dtype)  # if dtype is float32, this is `weights` itself
        self._layers = _layer_views(self.weights, network)
        self._cast_layers = _layer_views(self._cast_weights, network)
        self._gradients = _layer_views(self.gradient, network)
        self._sinusoids = sinusoids(torch.arange(timesteps, device=self.weights.device))
        # Each large result has a buffer of its own, sized on first use. Fresh memory would be faulted in on every step.
        self._buffers: dict[Hashable, Tensor] = defaultdict(partial(self._cast_weights.new_empty, 0))
        self._float32_buffer = self.weights.new_empty(0)

    def backpropagate(self, x: Tensor, t: Tensor, epsilon: Tensor) -> Tensor:
        """Compute the loss of one batch, and overwrite `gradient` with its gradient.

        Args:
            x: The noisy rows, as rows × d.
            t: Each row's timestep.
            epsilon: The noise that was added to each row, as rows × d.

        Returns:
            The mean squared error of the predicted noise, as a scalar tensor.
        """
        self._cast_weights.copy_(self.weights)
        time_in = self._cast_layers[_TIME_IN]
        time_out = self._cast_layers[_TIME_OUT]

        # Embed each timestep once and look the rows up, unless there are at least as many timesteps as rows.
        # A GPU never does, since its `index_add_` sums in no fixed order, and a seed would not fix the model.
        tabulate = len(self._sinusoids) < len(t) and not x.is_cuda
        waves = self._sinusoids if tabulate else self._sinusoids[t]
        waves = waves.to(self._dtype)
        before_silu = linear(waves, *time_in)
        after_silu = silu(before_silu)
        time = linear(after_silu, *time_out)

        # Run the rows forward.
        projected = linear(x, *self._layers[_PROJECTION])
        projected.add_(time.index_select(0, t) if tabulate else time)
        activations = self._forward_hidden(projected.to(self._dtype))
        last = self._float32_buffer.resize_(activations[-1].shape).copy_(activations[-1])
        error = self._error(linear(last, *self._layers[_OUTPUT]), epsilon)

        # Run them backward. Throughout, `delta` is the loss's gradient with respect to the current layer's output.
        delta = error * (2 / error.numel())
        delta = self._backward_output(delta, last)
        delta = self._backward_hidden(delta, activations)
        float32_delta = delta.float()
        self._store_gradient(_PROJECTION, float32_delta, x)

        # The time embedding was added to the projection, so it has the same delta, summed over the rows that shared it.
        if tabulate:
            delta = float32_delta.new_zeros(time.shape).index_add_(0, t, float32_delta)
            delta = delta.to(self._dtype)
        self._store_gradient(_TIME_OUT, delta, after_silu)
        delta = torch.ops.aten.silu_backward(delta @ time_out[0], before_silu)
        self._store_gradient(_TIME_IN, delta, waves)
        return error.square().mean()

    def _error(self, output: Tensor, target: Tensor) -> Tensor:
        """Return the loss's gradient with respect to `output`, up to a constant factor. It may overwrite `output`."""
        return output.sub_(target)

    def _forward_hidden(self, inputs: Tensor) -> list[Tensor]:
        """Run the hidden layers, and return `inputs` followed by each layer's output."""
        activations = [inputs]
        for index, (weight, bias) in enumerate(self._cast_layers[_FIRST_HIDDEN:_OUTPUT]):
            outputs = torch.addmm(bias, activations[-1], weight.T, out=self._buffers["forward", index])
            activations.append(outputs.relu_())
        return activations

    def _backward_output(self, delta: Tensor, inputs: Tensor) -> Tensor:
        """Store the output layer's gradient, and return the delta of its `inputs`, whose memory is overwritten."""
        weight, _ = self._layers[_OUTPUT]
        self._store_gradient(_OUTPUT, delta, inputs)
        float32_delta = torch.mm(delta, weight, out=inputs)
        return self._buffers["output"].resize_(inputs.shape).copy_(float32_delta)

    def _backward_hidden(self, delta: Tensor, activations: list[Tensor]) -> Tensor:
        """Store the hidden layers' gradients, given the last one's delta, and return the delta of the first's input."""
        for index in reversed(range(len(activations) - 1)):
            layer = _FIRST_HIDDEN + index
            weight, _ = self._cast_layers[layer]
            # This is ReLU's backward pass, in place: it zeroes delta wherever the layer's output was 0.
            torch.ops.aten.threshold_backward.grad_input(delta, activations[index + 1], 0, grad_input=delta)
            self._store_gradient(layer, delta, activations[index])
            delta = torch.mm(delta, weight, out=self._buffers["backward", index])
        return delta

    def _store_gradient(self, layer: int, delta: Tensor, inputs: Tensor) -> None:
        """Write one linear layer's part of `gradient`, from the layer's `inputs` and the `delta` of its output."""
        weight, bias = self._gradients[layer]
        if inputs.shape[1] < _NARROW:
            weight.copy_((inputs.T @ delta).T)
        else:
            weight.copy_(delta.T @ inputs)
        bias.copy_(delta.sum(dim=0))


def _layer_views(flat: Tensor, network: Denoiser) -> list[Layer]:
    """Return views of the vector `flat`, shaped like the weight and bias of each of the network's layers."""
    parameters = list(network.parameters())
    parts = flat.split([parameter.numel() for parameter in parameters])
    shaped = [part.view_as(parameter) for part, parameter in zip(parts, parameters, strict=True)]
    return list(zip(shaped[::2], shaped[1::2], strict=True))
