"""Running a user's class as a generator. It needs `fit(frame, seed)`, and `sample(rows, seed)` to return a frame."""

import contextlib
import copy
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field, JsonValue

from raytab.generators.base import NO_JOURNAL, Journal
from raytab.generators.external.fingerprints import ExternalRecipe
from raytab.generators.external.frames import read_output, to_input_frame
from raytab.generators.rows import KeepsRows
from raytab.support.caching import cached_property
from raytab.support.errors import InputError, RunError, locate
from raytab.support.given import is_versioned
from raytab.support.plugins import find_class, import_path, source_files
from raytab.tables import Schema, Table


def fits_and_samples(candidate: object) -> bool:
    """Return whether a class or an instance has the two methods of a generator."""
    return all(callable(getattr(candidate, method, None)) for method in ("fit", "sample"))


class CustomRecipe(ExternalRecipe):
    """The recipe of a user's class, whose `name` is an import path, an entry point or that of a given object."""

    settings: dict[str, JsonValue] = Field(default_factory=dict)  # keyword arguments of the class

    def user_class(self) -> type:
        """Return the class, or that of the instance which was given."""
        found = find_class("generator", self.name, {})
        return found if isinstance(found, type) else type(found)

    def new_instance(self) -> Any:
        """Return an instance to fit. One that was given is copied, so that no fit sees another's rows."""
        found = find_class("generator", self.name, {})
        return found(**copy.deepcopy(self.settings)) if isinstance(found, type) else copy.deepcopy(found)

    def files(self) -> list[Path]:
        """Return the source files of the class, its bases and its package, unless its name has a digest of its code."""
        cls = self.user_class()
        return [] if is_versioned(self.name) and not import_path(cls) else source_files(cls)

    def check(self, schema: Schema) -> None:
        """Raise `InputError` if the class's constructor does not accept `settings`."""
        found = find_class("generator", self.name, {})
        if not isinstance(found, type):
            if self.settings:
                raise InputError(f"generator.settings are for a class, and {self.name} is an instance. Pass its class.")
            return
        try:
            inspect.signature(found).bind(**self.settings)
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
            model = self.recipe.new_instance()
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
            located = locate(error, self.recipe.user_class())
            raise RunError(
                f"{self.recipe.name} raised {located}. The message may hold cell values, so "
                "it is not shown; call fit(frame, seed) and sample(rows, seed) yourself to see it."
            ) from None
