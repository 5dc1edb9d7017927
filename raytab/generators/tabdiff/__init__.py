"""TabDiff (Shi et al., 2025): Gaussian diffusion of numbers and masked diffusion of labels, learned jointly."""

from raytab.generators.tabdiff.model import TabDiff
from raytab.generators.tabdiff.recipe import TabDiffRecipe

__all__ = ["TabDiff", "TabDiffRecipe"]
