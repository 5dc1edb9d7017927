"""CTGAN (Xu et al., 2019): a conditional Wasserstein GAN over mode-normalised rows."""

from raytab.generators.ctgan.model import CTGAN
from raytab.generators.ctgan.recipe import CTGANRecipe

__all__ = ["CTGAN", "CTGANRecipe"]
