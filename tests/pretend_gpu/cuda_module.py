"""The pretend GPU's `torch.cuda`, and the few other parts of torch that must know about it."""

import contextlib
import warnings
from types import SimpleNamespace

import torch

from tests.pretend_gpu.device import CUDA, OLD_DRIVER, Gpu, holds
from tests.pretend_gpu.generator import Generator
from tests.pretend_gpu.graphs import Graph, Stream


class Cuda:
    """Each public attribute replaces the one of that name in `torch.cuda`."""

    Stream = Stream

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._default_stream = self._stream = Stream()

    def is_available(self):
        if self._gpu.fault == "old_driver":
            warnings.warn(f"CUDA initialization: {OLD_DRIVER}", stacklevel=2)
        return self._gpu.fault != "old_driver"

    def device_count(self):
        return 1  # torch asks NVML, which counts a GPU even if its driver is too old

    def init(self):
        self._gpu.initialize()

    def is_initialized(self):
        return self._gpu.initialized

    def current_device(self):
        self._gpu.initialize()
        return 0

    def set_device(self, device):
        self._gpu.initialize(device)

    def get_arch_list(self):
        return [] if self._gpu.fault == "old_driver" else ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]

    def get_device_properties(self, device=None):
        self._gpu.initialize(device)
        major = 6 if self._gpu.fault == "too_old" else 9
        return SimpleNamespace(name="Pretend GPU", major=major, minor=0, total_memory=self._gpu.total_bytes)

    def get_device_name(self, device=None):
        return self.get_device_properties(device).name

    def get_device_capability(self, device=None):
        properties = self.get_device_properties(device)
        return properties.major, properties.minor

    def is_bf16_supported(self, including_emulation=True):
        return self.get_device_properties().major >= 8 or including_emulation

    def synchronize(self, device=None):
        self._gpu.initialize(device)
        self._gpu.synchronize()

    def mem_get_info(self, device=None):
        self._gpu.initialize(device)
        return self._gpu.total_bytes - self._gpu.reserved, self._gpu.total_bytes

    def memory_allocated(self, device=None):
        return self._gpu.allocated

    def max_memory_allocated(self, device=None):
        return self._gpu.peak_allocated

    def memory_reserved(self, device=None):
        return self._gpu.reserved

    def max_memory_reserved(self, device=None):
        return self._gpu.peak_reserved

    def reset_peak_memory_stats(self, device=None):
        self._gpu.peak_allocated = self._gpu.allocated
        self._gpu.peak_reserved = self._gpu.reserved

    def empty_cache(self):
        self._gpu.reserved = self._gpu.needed_bytes()

    def manual_seed(self, seed):
        self._gpu.default_generator.manual_seed(seed)

    manual_seed_all = manual_seed

    def get_rng_state(self, device=None):
        return self._gpu.default_generator.get_state()

    def set_rng_state(self, state, device=None):
        self._gpu.default_generator.set_state(state)

    def default_stream(self, device=None):
        return self._default_stream

    def current_stream(self, device=None):
        return self._stream

    @contextlib.contextmanager
    def stream(self, stream):
        previous, self._stream = self._stream, stream
        try:
            yield
        finally:
            self._stream = previous

    def is_current_stream_capturing(self):
        return self._gpu.capture is not None

    def CUDAGraph(self):
        return Graph(self._gpu)

    @contextlib.contextmanager
    def graph(self, graph, stream=None):
        previous, self._stream = self._stream, stream or Stream()
        graph.capture_begin()
        try:
            yield
        finally:
            graph.capture_end()
            self._stream = previous  # as in torch, a failed capture never gets here


def replacements(gpu: Gpu) -> list[tuple[object, str, object]]:
    """Return each attribute to replace: its owner, its name and its new value."""
    cuda = Cuda(gpu)
    autocast = torch.autocast.__init__
    group = torch.optim.Optimizer._group_tensors_by_device_and_dtype

    class Device(contextlib.nullcontext):
        def __init__(self, device):
            super().__init__()
            gpu.initialize(device)

    def autocast_on_cpu(self, device_type, dtype=None, *args, **kwargs):
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        autocast(self, device_type, dtype, *args, **kwargs)

    def group_by_pretend_device(*args, **kwargs):
        """Optimisers group their tensors in C++, which sees the true device."""
        groups = group(*args, **kwargs).items()
        return {(lists[0][0].device, dtype): (lists, indices) for (_, dtype), (lists, indices) in groups}

    def location_of(storage):
        return str(CUDA) if holds(storage) else None

    def restore(storage, location):
        if not location.startswith("cuda") or not torch.cuda.is_available():
            return None  # torch's own code then refuses the location
        gpu.initialize(location)
        gpu.claim(storage)
        return storage

    return [
        *[(torch.cuda, name, getattr(cuda, name)) for name in vars(Cuda) if not name.startswith("_")],
        (torch.cuda, "device", Device),
        (torch.backends.cuda, "is_built", lambda: True),
        (torch.version, "cuda", "13.0"),
        (torch, "Generator", Generator),
        (torch.autocast, "__init__", autocast_on_cpu),
        (torch.optim.Optimizer, "_group_tensors_by_device_and_dtype", staticmethod(group_by_pretend_device)),
        # A pickle names each storage's device, so a GPU tensor cannot be unpickled without a GPU.
        (torch.serialization, "_package_registry", [(0, location_of, restore), *torch.serialization._package_registry]),
    ]
