"""What Python code sees: tensors that say they are on "cuda", and calls that put them there or fetch them."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tests.pretend_gpu.device import CUDA, Gpu, on_gpu, tensors_in

_ANSWERS = {
    Tensor.device.__get__: CUDA,
    Tensor.is_cuda.__get__: True,
    Tensor.is_cpu.__get__: False,
    Tensor.get_device: 0,
}
_MOVES = {Tensor.to, Tensor.cuda, Tensor.cpu, Tensor.type_as}


class Calls(TorchFunctionMode):
    """Replaces "cuda" by the CPU in each call to torch, and notes where the call's results belong."""

    def __init__(self, gpu: Gpu) -> None:
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if not self.gpu.present:
            return func(*args, **kwargs)
        if func in _ANSWERS:
            return _ANSWERS[func] if on_gpu(args[0]) else func(*args)
        if func in _MOVES:
            return self._to(func, *args, **kwargs)
        if func is torch._C._nn._parse_to or func is torch.device:  # these only read a device's name
            return func(*args, **kwargs)

        uses_gpu = any(map(on_gpu, tensors_in((*args, *kwargs.values()))))
        if uses_gpu and func in (Tensor.numpy, Tensor.__array__, Tensor.tolist):
            if func is not Tensor.tolist and not kwargs.get("force"):
                raise TypeError(
                    "can't convert cuda:0 device type tensor to numpy. "
                    "Use Tensor.cpu() to copy the tensor to host memory first."
                )
            return func(self._move(args[0], to_gpu=False))

        # These copy data without a kernel, so their results have to be put in place afterwards.
        placed = func in (Tensor.new_tensor, Tensor.__deepcopy__)
        if kwargs.get("device") is not None:
            placed = True
            uses_gpu = self._is_gpu(kwargs["device"])
            if uses_gpu:
                kwargs = {**kwargs, "device": "cpu"}
        result = self._call(func, args, kwargs, uses_gpu)
        if not (placed and isinstance(result, Tensor)) or on_gpu(result) == uses_gpu:
            return result
        if func is Tensor.__deepcopy__:
            self.gpu.claim(result.untyped_storage())
            return result
        if result.is_leaf:
            return self._move(result.detach(), uses_gpu).requires_grad_(result.requires_grad)
        return self._move(result, uses_gpu)

    def _call(self, func, args, kwargs, uses_gpu: bool):
        generator = kwargs.get("generator")
        expected = "cuda" if uses_gpu else "cpu"
        if generator is not None and generator.device.type != expected:
            raise RuntimeError(f"Expected a '{expected}' device type for generator but found '{generator.device.type}'")
        call = self.gpu.call
        call.on_gpu = uses_gpu
        call.generator = generator
        try:
            return func(*args, **kwargs)
        finally:
            call.on_gpu = False
            call.generator = None

    def _is_gpu(self, device) -> bool:
        if not isinstance(device, int) and torch.device(device).type != "cuda":
            return False
        self.gpu.initialize(device)
        return True

    def _to(self, func, tensor: Tensor, *args, copy: bool = False, **kwargs) -> Tensor:
        """Do what `Tensor.to` and its relatives do."""
        if func is Tensor.cpu:
            device, dtype = "cpu", None
        elif func is Tensor.cuda:
            device, dtype = (args[0] if args else kwargs.get("device")) or CUDA, None
        else:
            device, dtype, _, _ = torch._C._nn._parse_to(*args, **kwargs)
            if args and isinstance(args[0], Tensor) and on_gpu(args[0]):
                device = CUDA
        to_gpu = on_gpu(tensor) if device is None else self._is_gpu(device)
        converted = tensor.to(device=None if to_gpu else device, dtype=dtype, copy=copy)
        return converted if on_gpu(converted) == to_gpu else self._move(converted, to_gpu)

    def _move(self, tensor: Tensor, to_gpu: bool) -> Tensor:
        return _Move.apply(tensor, self.gpu, to_gpu)


class _Move(torch.autograd.Function):
    """Copies a tensor to the other device, and its gradient back."""

    @staticmethod
    def forward(context, tensor, gpu, to_gpu):
        context.back = (gpu, not to_gpu)
        gpu.synchronize()
        copy = tensor.clone()
        if to_gpu:
            gpu.claim(copy.untyped_storage())
        else:
            copy.untyped_storage().allocation = None
        return copy

    @staticmethod
    def backward(context, gradient):
        return _Move.apply(gradient, *context.back), None, None
