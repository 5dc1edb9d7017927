"""The model that an audit is given with `--model`."""

import os

import numpy as np
import torch

from raytab.attacks.evidence import Encoding
from raytab.generators import Denoising, Generator, Recipe, load_model
from raytab.generators.base import Autoencoding
from raytab.generators.external.noise_predictor import ForeignDenoiser, NoisePredictor
from raytab.support.errors import InputError
from raytab.tables import Schema, Table

ModelSource = str | os.PathLike[str] | NoisePredictor


class Recoded(Denoising):
    """A saved model that takes rows in the audit's codes.

    The audit numbers all labels in their natural order. Were the model's codes kept, and new labels put after them,
    a high code would mark a non-member for every attack.
    """

    def __init__(self, model: Denoising, schema: Schema) -> None:
        self.model = model
        self.schema = schema

    @property
    def timesteps(self) -> int:
        return self.model.timesteps

    def encode(self, table: Table) -> torch.Tensor:
        return self.model.encode(self._in_own_codes(table))

    def _in_own_codes(self, table: Table) -> Table:
        values = table.values.copy()
        for j, (column, own) in enumerate(zip(table.schema.features, self.schema.features, strict=True)):
            if column.labels != own.labels:
                own_code = {label: code for code, label in enumerate(own.labels)}
                # The model has no code for a label that it never saw, so that label borrows one.
                codes = [own_code.get(label, code % len(own.labels)) for code, label in enumerate(column.labels)]
                values[:, j] = np.array(codes)[values[:, j].astype(int)]
        return Table(self.schema, values)

    def residuals(self, x: torch.Tensor, noise: torch.Tensor, t: int) -> torch.Tensor:
        return self.model.residuals(x, noise, t)


class RecodedLatent(Recoded, Autoencoding):
    """A saved latent diffusion model that takes rows in the audit's codes."""

    def reconstruction_errors(self, table: Table) -> torch.Tensor:
        assert isinstance(self.model, Autoencoding)
        return self.model.reconstruction_errors(self._in_own_codes(table))


def open_model(source: ModelSource | None, recipe: Recipe | None) -> tuple[Generator | None, Denoising | None]:
    """Return the model if raytab saved it, and the denoiser that the white-box attacks probe."""
    if source is None:
        return None, None
    if isinstance(source, NoisePredictor):
        return None, ForeignDenoiser(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError("model must be a saved model's folder, or have alpha_bar, encode and predict_noise")
    saved = load_model(source, trusted=recipe)
    if not isinstance(saved, Denoising):
        raise InputError(
            f"{source} is a {saved.recipe.name} model, and the white-box attacks need a diffusion model. "
            f"Pass --generator {saved.recipe.name} instead, to audit its synthetic rows."
        )
    recoded = RecodedLatent if isinstance(saved, Autoencoding) else Recoded
    return saved, recoded(saved, saved.schema)


def encoding_of(saved: Generator, training_rows: int) -> Encoding | None:
    """Return the labels and quantiles that a saved model holds, or None if it keeps no quantiles."""
    quantiles = saved.state().arrays.get("knots")
    return None if quantiles is None else Encoding(saved.schema, quantiles, training_rows)
