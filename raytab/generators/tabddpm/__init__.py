"""TabDDPM as single-table ClavaDDPM runs it: Gaussian diffusion over every column."""

from raytab.generators.tabddpm.model import TabDDPM
from raytab.generators.tabddpm.recipe import TabDDPMRecipe

__all__ = ["TabDDPM", "TabDDPMRecipe"]
