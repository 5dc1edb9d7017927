"""TabSyn (Zhang et al., 2024): an autoencoder turns rows into vectors, and a diffusion model learns those."""

from raytab.generators.tabsyn.model import TabSyn
from raytab.generators.tabsyn.recipe import TabSynRecipe

__all__ = ["TabSyn", "TabSynRecipe"]
