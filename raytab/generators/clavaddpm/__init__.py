"""ClavaDDPM (Pang et al., 2024), which generates linked tables.

Each link is clustered, and a parent's cluster becomes one more column of its table. Each table then gets a TabDDPM,
and each link a classifier from a noised child to its parent's cluster. Tables are sampled from the top down, and the
classifiers guide each parent's children toward its cluster.

`specs.py` describes those parts as entries of the store, and `model.py` puts them together.
"""

from raytab.generators.clavaddpm.model import ClavaDDPM, LinkedModel
from raytab.generators.clavaddpm.recipe import ClavaDDPMRecipe

__all__ = ["ClavaDDPM", "ClavaDDPMRecipe", "LinkedModel"]
