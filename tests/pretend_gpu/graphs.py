"""CUDA graphs: a capture lists the kernels with their arguments, and a replay runs that list on the same memory."""

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from tests.pretend_gpu.device import Gpu, on_gpu, tensors_in, unobserved
from tests.pretend_gpu.kernels import launch, traits_of


class Stream:
    """Kernels run at once, so a stream has nothing to wait for."""

    def __init__(self, device=None) -> None:
        pass

    def wait_stream(self, other: "Stream") -> None:
        pass


class Graph:
    """Stands in for `torch.cuda.CUDAGraph`."""

    def __init__(self, gpu: Gpu) -> None:
        self.failed = False
        self._gpu = gpu
        self._generators = [gpu.default_generator]
        self._kernels = []
        self._undo = []

    def register_generator_state(self, generator) -> None:
        self._generators.append(generator)

    def capture_begin(self) -> None:
        self._undo = [(generator.set_state, generator.get_state()) for generator in self._generators]
        self._gpu.capture = self

    def record(self, gpu: Gpu, op, args, kwargs, generator):
        """Add a kernel to the graph. It also runs, since the caller needs results, but `capture_end` undoes that."""
        if generator is not None and generator not in self._generators:
            raise RuntimeError("Attempt to increase offset for a CUDA generator not in capture mode.")
        traits = traits_of(op)
        if traits.name == "resize_":
            return op(*args, **kwargs)
        written = traits.written_tensors(args, kwargs)
        self._undo += [(tensor.detach().copy_, tensor.clone()) for tensor in written]
        result = launch(gpu, op, args, kwargs, generator)
        outputs = [] if written else [tensor.detach() for tensor in tensors_in([result])]
        self._kernels.append((op, *tree_map_only(Tensor, _as_captured, (args, kwargs)), generator, outputs))
        return result

    def capture_end(self) -> None:
        self._gpu.capture = None
        with unobserved(), torch.no_grad():
            while self._undo:
                restore, value = self._undo.pop()
                restore(value)
        if self.failed:
            raise RuntimeError("CUDA error: operation failed due to a previous error during capture")

    def replay(self) -> None:
        self._gpu.replays += 1
        with unobserved(), torch.no_grad():
            for op, args, kwargs, generator, outputs in self._kernels:
                result = launch(self._gpu, op, args, kwargs, generator)
                if outputs:
                    for output, value in zip(outputs, tensors_in([result]), strict=True):
                        output.copy_(value)


def _as_captured(tensor: Tensor) -> Tensor:
    """A graph keeps the address and shape of a GPU tensor, but the value of a number on the CPU."""
    return tensor.detach() if on_gpu(tensor) else tensor.clone()
