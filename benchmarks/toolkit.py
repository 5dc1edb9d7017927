"""The work of `parts.py` done by midst-toolkit, which shows whether the eager baseline is a fair one."""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from midst_toolkit.attacks.tartan_federer.tartan_federer_attack import mixed_loss
from midst_toolkit.common.enumerations import IsTargetConditioned
from midst_toolkit.models.clavaddpm.gaussian_multinomial_diffusion import GaussianMultinomialDiffusion
from midst_toolkit.models.clavaddpm.model import DiffusionParameters, MLPDiffusion
from midst_toolkit.models.clavaddpm.trainer import ClavaDDPMTrainer

from raytab.attacks.diffusion.probes import Losses, default_timesteps
from raytab.generators.tabddpm import TabDDPM
from raytab.tables import Table


def same_work(model: TabDDPM, table: Table, probe: Losses, steps: int = 1) -> dict[str, Callable[[], object]]:
    """Return calls that take `steps` training steps, probe 12 rows, and take ten sampling steps of 2000 rows."""
    recipe, x, width = model.recipe, model.encode(table), model.codec.width
    network = MLPDiffusion(width, 0, IsTargetConditioned.NONE, DiffusionParameters(list(recipe.layers), dropout=0.0))
    full, short = (GaussianMultinomialDiffusion(np.array([0]), width, network, t) for t in (recipe.timesteps, 10))
    batches = itertools.repeat([x[torch.arange(recipe.batch_size) % len(x)], torch.zeros(recipe.batch_size)])
    trainer = ClavaDDPMTrainer(full, batches, recipe.learning_rate, recipe.weight_decay, steps=steps)
    noise = probe.noise(width).tolist()

    @torch.no_grad()
    def features() -> None:
        for t in default_timesteps(recipe.timesteps):
            mixed_loss(full, x[:12], {}, noise, len(noise), 0, t)

    return {"training": trainer.train, "features": features, "sampling": lambda: short.sample(2000, torch.ones(1))}
