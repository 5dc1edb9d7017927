"""A user's own program: a table in, a table out."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, field_validator

from raytab.generators.base import NO_JOURNAL, Journal
from raytab.generators.external.fingerprints import FingerprintedRecipe
from raytab.generators.external.frames import hand_over, take_back
from raytab.generators.rows import KeepsRows
from raytab.support.errors import InputError, RunError
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table

Argument = Annotated[str, Field(coerce_numbers_to_str=True, pattern=r"^[^\x00]*$")]


class CommandRecipe(FingerprintedRecipe):
    name: str = "command"
    command: tuple[Argument, ...]  # in which {train}, {out}, {rows} and {seed} are filled in
    format: Literal["csv", "parquet"] = "csv"
    timeout: PositiveFloat | None = None  # seconds
    show_output: bool = False  # off, because a program may print rows

    @field_validator("command")
    @classmethod
    def _names_both_files(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        for placeholder in ("{train}", "{out}"):
            if not any(placeholder in argument for argument in command):
                raise ValueError(f"some argument must hold {placeholder}")
        return command

    def files(self) -> list[Path]:
        """The arguments that name a file, such as a script and its settings."""
        # Unlike Path.is_file, this takes an argument that is too long to be a path.
        return [Path(argument) for argument in self.command if os.path.isfile(argument)]  # noqa: PTH113

    def check(self, schema: Schema) -> None:
        if not shutil.which(self.command[0]):
            raise InputError(f"generator.command: '{self.command[0]}' is not a program that can be run here")


class Command(KeepsRows):
    """The program trains and samples in one run, so each sample is of a model of its own."""

    recipe_class = CommandRecipe
    recipe: CommandRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        with tempfile.TemporaryDirectory(prefix="raytab-command-") as folder:  # for its owner alone
            train, out = (Path(folder, f"{stem}.{self.recipe.format}") for stem in ("train", "out"))
            frame = hand_over(self.table)
            (frame.to_csv if self.recipe.format == "csv" else frame.to_parquet)(train, index=False)
            values = {"train": train, "out": out, "rows": rows, "seed": derive_seed(self.fit_seed, seed)}
            placeholder = re.compile(r"\{(train|out|rows|seed)\}")
            self._run([placeholder.sub(lambda m: str(values[m[1]]), a) for a in self.recipe.command], folder)
            if not out.is_file():
                raise RunError("the generator's command wrote nothing to {out}")
            return take_back(out, self.schema, rows, "the generator's command", journal)

    def _run(self, arguments: list[str], folder: str) -> None:
        output = None if self.recipe.show_output else subprocess.DEVNULL
        try:
            process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, "TMPDIR": folder},  # so that its temporary copies of rows go with ours
                process_group=0,
            )
        except OSError as error:
            raise RunError(f"cannot run {arguments[0]}: {error.strerror}") from None
        try:
            status = process.wait(self.recipe.timeout)
        except subprocess.TimeoutExpired:
            raise RunError(f"the generator's command ran past its timeout of {self.recipe.timeout:g} s") from None
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # the group may be gone already
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        if status:
            remedy = " Set generator.show_output to see what it prints, which may hold cell values."
            raise RunError(f"the generator's command exited with status {status}.{remedy if output else ''}")
