"""Running a user's program as a generator. It reads the training rows from one file, and writes another."""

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
from raytab.generators.external.fingerprints import ExternalRecipe
from raytab.generators.external.frames import read_output, to_input_frame
from raytab.generators.rows import KeepsRows
from raytab.support.errors import InputError, RunError
from raytab.support.search_path import users_environment
from raytab.support.seeds import derive_seed
from raytab.tables import Schema, Table

_PLACEHOLDER = re.compile(r"\{(train|out|rows|seed)\}")

Argument = Annotated[str, Field(coerce_numbers_to_str=True, pattern=r"^[^\x00]*$")]


class CommandRecipe(ExternalRecipe):
    """The program to run, with its arguments, and the format of its two files."""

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
        """Return the arguments that name a file, such as a script and its settings."""
        # Unlike Path.is_file, this takes an argument that is too long to be a path.
        return [Path(argument) for argument in self.command if os.path.isfile(argument)]  # noqa: PTH113

    def check(self, schema: Schema) -> None:
        self.check_program()

    def check_program(self) -> None:
        """Raise `InputError` if this machine does not have the program."""
        if not shutil.which(self.command[0]):
            raise InputError(f"generator.command: '{self.command[0]}' is not a program that can be run here")


class Command(KeepsRows):
    """Runs a user's program. The program trains and samples in one run, so each sample comes from a new model."""

    recipe_class = CommandRecipe
    gpu_use = "unknown"
    recipe: CommandRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        """Run the program on files in a private temporary folder, and return the rows that it wrote."""
        with tempfile.TemporaryDirectory(prefix="raytab-command-") as folder:
            train = Path(folder, f"train.{self.recipe.format}")
            out = Path(folder, f"out.{self.recipe.format}")
            frame = to_input_frame(self.table)
            write = frame.to_csv if self.recipe.format == "csv" else frame.to_parquet
            write(train, index=False)

            values = {"train": train, "out": out, "rows": rows, "seed": derive_seed(self.fit_seed, seed)}
            arguments = [_fill_placeholders(argument, values) for argument in self.recipe.command]
            self._run(arguments, folder)
            if not out.is_file():
                raise RunError("the generator's command wrote nothing to {out}")
            return read_output(out, self.schema, rows, "the generator's command", journal)

    def _run(self, arguments: list[str], folder: str) -> None:
        """Run the program in a process group of its own, and end whatever it leaves running in that group."""
        output = None if self.recipe.show_output else subprocess.DEVNULL
        try:
            process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**users_environment(), "TMPDIR": folder},  # so that its temporary copies of rows go with ours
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


def _fill_placeholders(argument: str, values: dict[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda match: str(values[match[1]]), argument)
