"""Classifier guidance (Dhariwal and Nichol, 2021), which steers each sampled row toward a label of its own."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torch import Tensor

from raytab.generators.tabddpm.schedule import Schedule

Predict = Callable[[Tensor, Tensor], Tensor]  # takes noisy rows and their timestep, and returns their noise


@dataclass(frozen=True)
class Guidance:
    """A label for each row to be sampled, and the gradient that leads to it."""

    gradient: Callable[[Tensor, Tensor, Tensor], Tensor]  # takes x, t and labels, and returns ∇ₓ log p(label | x, t)
    labels: Tensor
    scale: float  # η

    def take(self, rows: list[int]) -> "Guidance":
        """Return the guidance of the rows at these positions."""
        return replace(self, labels=self.labels[rows])

    def steer(self, predict: Predict, schedule: Schedule) -> Predict:
        """Return a denoiser with which each reverse step's mean moves by η · β_t · ∇ₓ log p(label | x, t)."""
        # The step subtracts the predicted noise times β_t / (noise_t · √(1 − β_t)).
        weights = self.scale * schedule.noise * (1 - schedule.beta).sqrt()
        return lambda x, t: predict(x, t).sub_(self.gradient(x, t, self.labels) * weights[t])
