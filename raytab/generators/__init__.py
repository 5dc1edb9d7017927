"""Generators of synthetic tables: how they are named, fitted, sampled, saved and loaded.

To add one, subclass `Generator` and `Recipe` from `base.py`, and list it in `registry.py`. `tvae.py` is a short
example that trains a network, and `controls.py` has two that need no training.
"""

from raytab.generators.base import Denoising, Generator, Journal, Recipe, State, Training
from raytab.generators.registry import generator_class, parse_recipe
from raytab.generators.saving import load_model, save_model

__all__ = [
    "Denoising",
    "Generator",
    "Journal",
    "Recipe",
    "State",
    "Training",
    "generator_class",
    "load_model",
    "parse_recipe",
    "save_model",
]
