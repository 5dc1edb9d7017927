"""Running a user's class as a generator. It needs `fit(frame, seed)`, and `sample(rows, seed)` to return a frame."""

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
from raytab.generators.external.fingerprints import ExternalRecipe
from raytab.generators.external.frames import read_output, to_input_frame
from raytab.generators.rows import KeepsRows
from raytab.support.errors import InputError, RunError
from raytab.support.plugins import find_class, source_file, source_files
from raytab.tables import Schema, Table


class CustomRecipe(ExternalRecipe):
    """The recipe of a user's class, whose `name` is an import path or an entry point."""

    settings: dict[str, JsonValue] = Field(default_factory=dict)  # keyword arguments of the class

    def user_class(self) -> Any:
        """Import and return the class."""
        return find_class("generator", self.name, {})

    def files(self) -> list[Path]:
        """Return the source files of the class, its bases and its package."""
        return source_files(self.user_class())

    def check(self, schema: Schema) -> None:
        """Raise `InputError` if the class's constructor does not accept `settings`."""
        try:
            inspect.signature(self.user_class()).bind(**self.settings)
        except TypeError as error:
            raise InputError(f"generator.settings do not suit {self.name}: {error}") from None


class Custom(KeepsRows):
    """Runs a user's class. Storing its instance would take a pickle, so it is fitted when it is first sampled."""

    recipe_class = CustomRecipe
    gpu_use = "unknown"
    recipe: CustomRecipe

    @cached_property
    def _fitted(self) -> Any:
        with self._errors_without_cell_values():
            model = self.recipe.user_class()(**copy.deepcopy(self.recipe.settings))
            model.fit(to_input_frame(self.table), self.fit_seed)
        return model

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        model = self._fitted
        with self._errors_without_cell_values():
            frame = model.sample(rows, seed)
        if not isinstance(frame, pd.DataFrame):
            raise RunError(f"{self.recipe.name}.sample must return a DataFrame, not {type(frame).__name__}")
        return read_output(frame, self.schema, rows, self.recipe.name, journal)

    @contextlib.contextmanager
    def _errors_without_cell_values(self) -> Iterator[None]:
        """Turn an exception in the user's code into a `RunError` that gives only its type and line."""
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            user_file = str(source_file(self.recipe.user_class()))
            last = next((frame for frame in reversed(frames) if frame.filename == user_file), None)
            where = f" at {last.filename}, line {last.lineno}" if last else ""
            raise RunError(
                f"{self.recipe.name} raised {type(error).__name__}{where}. The message may hold cell values, so "
                "it is not shown; call fit(frame, seed) and sample(rows, seed) yourself to see it."
            ) from None
