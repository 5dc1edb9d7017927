"""Generators: fit, sample, save and load."""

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
