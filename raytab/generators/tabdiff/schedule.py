"""How much noise each column has at time t in [0, 1]. Times are rows × 1, and results rows × columns."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

SIGMA_MIN, SIGMA_MAX = 0.002, 80.0
FIXED_RHO = 7.0
_MASK_FLOOR = 1e-5
_MASK_RANGE = 1 - 1e-3 - _MASK_FLOOR


def power_mean(t: Tensor, rho: Tensor | float) -> Tensor:
    a, b = SIGMA_MIN ** (1 / rho), SIGMA_MAX ** (1 / rho)
    return (a + t * (b - a)) ** rho


class Schedules(nn.Module):
    """A power-mean σ(t) for each numeric column, and a masking chance m(t) for each discrete one."""

    def __init__(self, numeric: int, discrete: int, learned: bool) -> None:
        super().__init__()
        self.learned = learned
        self.r = nn.Parameter(torch.full((numeric,), 7.0))
        self.kappa = nn.Parameter(torch.full((discrete,), -6.0))

    @property
    def rho(self) -> Tensor:
        return 5 + softplus(self.r) if self.learned else torch.full_like(self.r, FIXED_RHO)

    @property
    def k(self) -> Tensor:
        return 1 + softplus(self.kappa) if self.learned else torch.ones_like(self.kappa)

    def sigma(self, t: Tensor) -> Tensor:
        return power_mean(t, self.rho)

    def time_of(self, sigma: Tensor) -> Tensor:
        """The inverse of `sigma`, column by column."""
        a, b = SIGMA_MIN ** (1 / self.rho), SIGMA_MAX ** (1 / self.rho)
        return (sigma ** (1 / self.rho) - a) / (b - a)

    def masking(self, t: Tensor) -> Tensor:
        return _MASK_RANGE * t**self.k + _MASK_FLOOR

    def masked_weight(self, t: Tensor) -> Tensor:
        """m′(t) / m(t), which makes the masked cells' loss a bound on the likelihood."""
        return _MASK_RANGE * self.k * t ** (self.k - 1) / self.masking(t)
