"""How much noise each column has at time t in [0, 1]. Times are rows × 1, and results rows × columns."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

SIGMA_MIN, SIGMA_MAX = 0.002, 80.0
FIXED_RHO = 7.0
_MASK_FLOOR = 1e-5
_MASK_RANGE = 1 - 1e-3 - _MASK_FLOOR


def power_mean(t: Tensor, rho: Tensor | float) -> Tensor:
    """Return σ at time t, which rises from `SIGMA_MIN` to `SIGMA_MAX` so that σ^(1/ρ) is linear in t."""
    a, b = SIGMA_MIN ** (1 / rho), SIGMA_MAX ** (1 / rho)
    return (a + t * (b - a)) ** rho


class Schedules(nn.Module):
    """Holds a power-mean σ(t) for each numeric column, and a masking probability m(t) for each discrete one."""

    def __init__(self, numeric: int, discrete: int, learned: bool) -> None:
        super().__init__()
        self.learned = learned
        self.r = nn.Parameter(torch.full((numeric,), 7.0))
        self.kappa = nn.Parameter(torch.full((discrete,), -6.0))

    @property
    def rho(self) -> Tensor:
        """The exponent ρ of each numeric column's schedule."""
        return 5 + softplus(self.r) if self.learned else torch.full_like(self.r, FIXED_RHO)

    @property
    def k(self) -> Tensor:
        """The exponent k of each discrete column's schedule, in which m(t) is close to t^k."""
        return 1 + softplus(self.kappa) if self.learned else torch.ones_like(self.kappa)

    def sigma(self, t: Tensor) -> Tensor:
        """Return the standard deviation of each numeric column's noise at time t."""
        return power_mean(t, self.rho)

    def time_of(self, sigma: Tensor) -> Tensor:
        """Return the time at which each numeric column has noise `sigma`."""
        a, b = SIGMA_MIN ** (1 / self.rho), SIGMA_MAX ** (1 / self.rho)
        return (sigma ** (1 / self.rho) - a) / (b - a)

    def masking(self, t: Tensor) -> Tensor:
        """Return m(t), the probability that a label of each discrete column is masked at time t."""
        return _MASK_RANGE * t**self.k + _MASK_FLOOR

    def masked_weight(self, t: Tensor) -> Tensor:
        """Return m′(t) / m(t), the weight that makes the masked cells' loss a bound on the likelihood."""
        return _MASK_RANGE * self.k * t ** (self.k - 1) / self.masking(t)
