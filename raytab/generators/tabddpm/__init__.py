"""TabDDPM as single-table ClavaDDPM runs it: Gaussian diffusion over every column.

Training mixes an encoded row x₀ with standard normal noise ε, more of it the later the timestep t. A network, the
denoiser, learns to predict ε from the noisy row x_t. Sampling starts from pure noise, and removes the predicted noise
one timestep at a time.
"""

from raytab.generators.tabddpm.model import TabDDPM
from raytab.generators.tabddpm.recipe import TabDDPMRecipe

__all__ = ["TabDDPM", "TabDDPMRecipe"]
