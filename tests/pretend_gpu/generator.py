"""CUDA's random generator, whose state is a seed and an offset, and whose numbers differ from the CPU's."""

import struct
import zlib

import torch

CpuGenerator = torch.Generator
_STATE = struct.Struct("QQ")


class _AnyGenerator(type(CpuGenerator)):
    def __instancecheck__(cls, instance):
        return isinstance(instance, CpuGenerator)


class Generator(CpuGenerator, metaclass=_AnyGenerator):
    """Stands in for `torch.Generator`. For the CPU it gives the real one."""

    device = torch.device("cuda")

    def __new__(cls, device="cpu"):
        return super().__new__(cls) if torch.device(device).type == "cuda" else CpuGenerator(device)

    def __init__(self, device):
        self.manual_seed(super().initial_seed())

    def __reduce__(self):
        return Generator, ("cuda",), vars(self)

    def __setstate__(self, state):
        vars(self).update(state)

    def manual_seed(self, seed):
        self._seed = seed % 2**64
        self._offset = 0
        return self

    def initial_seed(self):
        return self._seed

    def get_state(self):
        return torch.tensor(list(_STATE.pack(self._seed, self._offset)), dtype=torch.uint8)

    def set_state(self, state):
        if state.numel() != _STATE.size:
            raise RuntimeError("RNG state is wrong size")
        self._seed, self._offset = _STATE.unpack(bytes(state.tolist()))
        return self

    def clone_state(self):
        return Generator("cuda").set_state(self.get_state())

    def graphsafe_set_state(self, other):
        return self.set_state(other.get_state())

    def advance(self, source: CpuGenerator) -> None:
        """Seed `source`, from which the next kernel really draws, and move past that kernel."""
        CpuGenerator.manual_seed(source, zlib.crc32(_STATE.pack(self._seed, self._offset)))
        self._offset += 4
