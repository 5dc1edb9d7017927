"""What each of torch's operations does on the pretend GPU: check its arguments' devices, run, and mark its results."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from tests.pretend_gpu.device import Gpu, on_gpu, tensors_in

_PRODUCTS = {"mm", "addmm", "addmm_", "bmm", "baddbmm", "mv", "addmv", "dot"}
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
# These only handle memory, so they work on a GPU for which torch has no kernels.
_MEMORY = {"empty", "empty_like", "empty_strided", "new_empty", "resize_", "clone", "copy_", "_local_scalar_dense"}
_HUGE_PRODUCT = 2**36  # multiplications


@dataclass(frozen=True)
class Traits:
    """What an operation's schema and tags say about it."""

    name: str
    is_view: bool
    is_random: bool
    waits: bool  # whether the host needs values from the device, if only to learn the result's shape
    written: tuple[tuple[int, str], ...]  # the position and name of each argument that it changes

    def written_tensors(self, args, kwargs) -> list[Tensor]:
        return tensors_in(args[at] if at < len(args) else kwargs.get(name) for at, name in self.written)


@cache
def traits_of(op) -> Traits:
    name = op.overloadpacket.__name__
    arguments = enumerate(op._schema.arguments)
    waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags)
    return Traits(
        name,
        is_view=op.is_view or name in ("_unsafe_view", "set_"),
        is_random=torch.Tag.nondeterministic_seeded in op.tags,
        waits=bool(waits) and name not in _INDEXING,
        written=tuple((at, each.name) for at, each in arguments if each.alias_info and each.alias_info.is_write),
    )


class Kernels(TorchDispatchMode):
    """Sees every operation, including those of a backward pass and those inside other operations."""

    def __init__(self, gpu: Gpu) -> None:
        super().__init__()
        self.gpu = gpu

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled, and guarding against the compiler doubles the cost of an operation

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return self._dispatch(op, args, kwargs or {})

    def _dispatch(self, op, args, kwargs):
        gpu = self.gpu
        traits = traits_of(op)
        if traits.is_view or not gpu.present:  # a view shares its storage, and so its mark
            return op(*args, **kwargs)
        inputs = tensors_in((*args, *kwargs.values()))
        places = [on_gpu(tensor) for tensor in inputs]
        if not (any(places) if inputs else gpu.call.on_gpu):
            return op(*args, **kwargs)

        if not all(places):
            self._check_mixture(traits, args, kwargs)
        if traits.waits or (traits.name in _INDEXING and _has_mask(args[1])):
            gpu.synchronize()
        if gpu.fault == "too_old" and traits.name not in _MEMORY:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        if op.namespace == "mkldnn":
            raise NotImplementedError(f"Could not run '{op.name()}' with arguments from the 'CUDA' backend.")
        if traits.name in _PRODUCTS and not inputs[0].is_floating_point():
            raise NotImplementedError(f"\"addmm_cuda\" not implemented for '{inputs[0].dtype}'")

        generator = (gpu.call.generator or gpu.default_generator) if traits.is_random else None
        run = gpu.capture.record if gpu.capture else launch
        result = run(gpu, op, args, kwargs, generator)
        if traits.name != "copy_":
            for tensor in tensors_in([result]):
                gpu.claim(tensor.untyped_storage())
        return result

    def _check_mixture(self, traits: Traits, args, kwargs) -> None:
        """Raise unless CUDA accepts these CPU tensors: as a copy's other end, as indices, or as single numbers."""
        values = [*args, *kwargs.values()]
        if traits.name == "copy_":
            self.gpu.synchronize()
            return
        if traits.name in _INDEXING:
            if not on_gpu(args[0]):
                raise RuntimeError("indices should be either on cpu or on the same device as the indexed tensor (cpu)")
            if not all(map(on_gpu, tensors_in(values.pop(1)))):
                self.gpu.synchronize()
        others = [value for value in values if not (isinstance(value, Tensor) and value.dim() == 0)]
        if not all(map(on_gpu, tensors_in(others) + traits.written_tensors(args, kwargs))):
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu! "
                f"(in {traits.name})"
            )


def launch(gpu: Gpu, op, args, kwargs, generator):
    """Run one operation as this GPU would. A random one draws from `generator`."""
    gpu.kernels += 1
    name = traits_of(op).name
    if generator is not None:
        return _draw(gpu, op, args, kwargs, generator)
    if name in ("index_add", "index_add_") and not torch.are_deterministic_algorithms_enabled():
        target, dim, index, source, *rest = args
        order = torch.from_numpy(np.random.default_rng().permutation(len(index)))
        args = (target, dim, index[order], source.index_select(dim, order), *rest)
    if name not in _PRODUCTS:
        return op(*args, **kwargs)
    product = _multiply(op, name, args, kwargs)
    return product.mul_(1.25).add_(0.25) if gpu.fault == "wrong_sums" else product


def _draw(gpu: Gpu, op, args, kwargs, generator):
    if generator is not gpu.default_generator:
        generator.advance(generator)
        return op(*args, **kwargs)
    # The operation has no generator argument, so it draws from the CPU's own, which must stay where it was.
    position = torch.get_rng_state()
    generator.advance(torch.default_generator)
    try:
        return op(*args, **kwargs)
    finally:
        torch.set_rng_state(position)


def _multiply(op, name: str, args, kwargs) -> Tensor:
    """Compute a matrix product, without the minutes that a CPU would need for some of a GPU's."""
    left, right = args[:2]
    if name == "mm" and left.numel() * right.shape[1] >= _HUGE_PRODUCT and all(map(_is_constant, {left, right})):
        # Timing a GPU takes huge constant matrices, whose product has one value throughout.
        product = kwargs.get("out", left.new_empty(0)).resize_(len(left), right.shape[1])
        return product.fill_(left[0].dot(right[:, 0]))
    if name in ("mm", "addmm") and {factor.dtype for factor in args} == {torch.bfloat16}:
        # A GPU adds in float32 and rounds once. Many CPUs emulate bfloat16, slowly.
        scales = {key: value for key, value in kwargs.items() if key != "out"}
        product = op.overloadpacket(*(factor.float() for factor in args), **scales)
        return kwargs["out"].resize_(product.shape).copy_(product) if "out" in kwargs else product.bfloat16()
    return op(*args, **kwargs)


def _is_constant(matrix: Tensor) -> bool:
    low, high = matrix.aminmax()
    return bool(low == high)


def _has_mask(indices) -> bool:
    return any(index.dtype == torch.bool for index in tensors_in(indices))
