"""A language model that is shown real rows and asked for more, as in "Risk In Context"."""

from raytab.generators.llm.model import LLM
from raytab.generators.llm.recipe import LLMRecipe

__all__ = ["LLM", "LLMRecipe"]
