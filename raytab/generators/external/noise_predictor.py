"""Auditing a noise predictor that raytab did not train."""

from typing import Protocol, runtime_checkable

import pandas as pd
import torch
from torch import Tensor

from raytab.generators.base import Denoising
from raytab.tables import Table

_ROWS_PER_CALL = 8192


@runtime_checkable
class NoisePredictor(Protocol):
    """The interface through which the white-box attacks probe a diffusion model that raytab did not train.

    The model predicts ε from x_t = √ᾱ_t·x + √(1 − ᾱ_t)·ε. Put it in evaluation mode first.
    """

    alpha_bar: Tensor  # ᾱ for each timestep, the least noisy first

    def encode(self, rows: pd.DataFrame) -> Tensor:
        """Return `rows` as a tensor of rows × d, encoded exactly as the model's training rows were."""

    def predict_noise(self, x_t: Tensor, t: Tensor) -> Tensor:
        """Return the predicted ε for each row of `x_t`, given that row's integer timestep in `t`."""


class ForeignDenoiser(Denoising):
    """Adapts a user's `NoisePredictor` to the `Denoising` interface that the attacks use."""

    def __init__(self, predictor: NoisePredictor) -> None:
        self.predictor = predictor

    @property
    def timesteps(self) -> int:
        return len(self.predictor.alpha_bar)

    def encode(self, table: Table) -> Tensor:
        return self.predictor.encode(table.to_frame())

    @torch.no_grad()
    def residuals(self, x: Tensor, noise: Tensor, t: int) -> Tensor:
        alpha_bar = float(self.predictor.alpha_bar[t])
        noisy = alpha_bar**0.5 * x[:, None] + (1 - alpha_bar) ** 0.5 * noise.to(x)
        predicted = [
            self.predictor.predict_noise(part, torch.full((len(part),), t, device=x.device))
            for part in noisy.flatten(0, 1).split(_ROWS_PER_CALL)
        ]
        return torch.cat(predicted).reshape(noisy.shape).float() - noise
