"""The model that an audit is given with `--model`."""

import os

import torch

from raytab.attacks.evidence import Encoding
from raytab.generators import Denoising, Generator, Recipe, load_model
from raytab.generators.external.noise_predictor import ForeignDenoiser, NoisePredictor
from raytab.support.errors import InputError
from raytab.tables import Schema, Table
from raytab.tables.recoding import recoded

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
        return self.model.encode(recoded(table, self.schema))

    def residuals(self, x: torch.Tensor, noise: torch.Tensor, t: int) -> torch.Tensor:
        return self.model.residuals(x, noise, t)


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
    return saved, Recoded(saved, saved.schema)


def encoding_of(saved: Generator, training_rows: int) -> Encoding | None:
    """Return the labels and quantiles that a saved model holds, or None if it keeps no quantiles."""
    quantiles = saved.state().arrays.get("knots")
    return None if quantiles is None else Encoding(saved.schema, quantiles, training_rows)
