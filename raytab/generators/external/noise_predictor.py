"""Auditing a noise predictor that raytab did not train."""

from typing import Protocol, runtime_checkable

import pandas as pd
import torch
from torch import Tensor

from raytab.generators.base import Denoising
from raytab.tables import Table

_ROWS_A_CALL = 8192


@runtime_checkable
class NoisePredictor(Protocol):
    """A model of ε, where x_t = √ᾱ_t·x + √(1 − ᾱ_t)·ε. Put it in evaluation mode first."""

    alpha_bar: Tensor  # ᾱ for each timestep, the least noisy first

    def encode(self, rows: pd.DataFrame) -> Tensor:
        """Rows × d, exactly as the model saw its training rows."""

    def predict_noise(self, x_t: Tensor, t: Tensor) -> Tensor:
        """ε for each row of `x_t`, given its integer timestep."""


class ForeignDenoiser(Denoising):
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
            for part in noisy.flatten(0, 1).split(_ROWS_A_CALL)
        ]
        return torch.cat(predicted).reshape(noisy.shape).float() - noise
