"""The model that an audit is given with `--model`."""

import os

from raytab.attacks.evidence import Encoding
from raytab.attacks.registry import BUILT_IN, DEFAULT, make_attack
from raytab.generators import Denoising, Generator, Recipe, load_model
from raytab.generators.base import Autoencoding
from raytab.generators.external.noise_predictor import ForeignDenoiser, NoisePredictor
from raytab.generators.saved import SavedLatentModel, SavedModel
from raytab.support.errors import InputError
from raytab.workflows.settings import AuditJob

ModelSource = str | os.PathLike[str] | NoisePredictor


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
    return saved, SavedLatentModel(saved) if isinstance(saved, Autoencoding) else SavedModel(saved)


def encoding_of(saved: Generator, training_rows: int) -> Encoding | None:
    """Return the labels and quantiles that a saved model holds, or None if it keeps no quantiles."""
    quantiles = saved.state().arrays.get("knots")
    return None if quantiles is None else Encoding(saved.schema, quantiles, training_rows)


def asks_for_shadows(job: AuditJob) -> bool:
    """Return whether the job names a generator, a setting of the shadows, or an attack that learns from them."""
    if job.generator or "shadows" in job.model_fields_set:
        return True
    named = {*job.attacks, *(job.attack_settings.keys() & BUILT_IN.keys())} - {DEFAULT}
    return any("shadows" in make_attack(name, job.attack_settings.get(name, {})).needs for name in named)
