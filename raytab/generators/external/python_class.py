"""A user's own class: `fit(frame, seed)`, then `sample(rows, seed)`, which returns a DataFrame."""

import contextlib
import copy
import inspect
import traceback
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field, JsonValue

from raytab.generators.base import NO_JOURNAL, Journal
from raytab.generators.external.fingerprints import FingerprintedRecipe
from raytab.generators.external.frames import hand_over, take_back
from raytab.generators.rows import KeepsRows
from raytab.support.errors import InputError, RunError
from raytab.support.plugins import find_class, source_file, source_files
from raytab.tables import Schema, Table


class CustomRecipe(FingerprintedRecipe):
    settings: dict[str, JsonValue] = Field(default_factory=dict)  # keyword arguments of the class

    def user_class(self) -> Any:
        return find_class("generator", self.name, {})

    def files(self) -> list[Path]:
        return source_files(self.user_class())

    def check(self, schema: Schema) -> None:
        try:
            inspect.signature(self.user_class()).bind(**self.settings)
        except TypeError as error:
            raise InputError(f"generator.settings do not suit {self.name}: {error}") from None


class Custom(KeepsRows):
    """The user's object is never stored, since that would take a pickle. It is fitted when first sampled."""

    recipe_class = CustomRecipe
    recipe: CustomRecipe

    @cached_property
    def _fitted(self) -> Any:
        with self._blaming_the_class():
            model = self.recipe.user_class()(**copy.deepcopy(self.recipe.settings))
            model.fit(hand_over(self.table), self.fit_seed)
        return model

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        model = self._fitted
        with self._blaming_the_class():
            frame = model.sample(rows, seed)
        if not isinstance(frame, pd.DataFrame):
            raise RunError(f"{self.recipe.name}.sample must return a DataFrame, not {type(frame).__name__}")
        return take_back(frame, self.schema, rows, self.recipe.name, journal)

    @contextlib.contextmanager
    def _blaming_the_class(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = str(source_file(self.recipe.user_class()))
            last = next((frame for frame in reversed(frames) if frame.filename == own), None)
            where = f" at {last.filename}, line {last.lineno}" if last else ""
            raise RunError(
                f"{self.recipe.name} raised {type(error).__name__}{where}. The message may hold cell values, so "
                "it is not shown; call fit(frame, seed) and sample(rows, seed) yourself to see it."
            ) from None
