"""The cosine noise schedule (Nichol and Dhariwal, 2021)."""

import math
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Schedule:
    """How noisy each timestep is. A row x₀ with noise ε becomes x_t = signal[t]·x₀ + noise[t]·ε."""

    beta: torch.Tensor  # β_t, the variance that step t adds
    signal: torch.Tensor  # √ᾱ_t
    noise: torch.Tensor  # √(1 − ᾱ_t)

    @classmethod
    def cosine(cls, timesteps: int, device: torch.device, s: float = 0.008) -> "Schedule":
        """Return a schedule of `timesteps` steps on `device`. The offset `s` keeps the first β from vanishing."""
        u = torch.linspace(0, 1, timesteps + 1, dtype=torch.float64)
        f = torch.cos((u + s) / (1 + s) * math.pi / 2) ** 2
        beta = (1 - f[1:] / f[:-1]).clamp(max=0.999)
        alpha_bar = torch.cumprod(1 - beta, dim=0)
        parts = (beta, alpha_bar.sqrt(), (1 - alpha_bar).sqrt())
        return cls(*(part.to(device, torch.float32) for part in parts))
