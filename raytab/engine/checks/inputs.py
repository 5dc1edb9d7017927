"""Checking that a machine can read a job's tables and run its generators."""

from collections.abc import Mapping
from typing import Any

from raytab.engine.checks.check import Check
from raytab.engine.jobs.visible_paths import digest_of
from raytab.generators import parse_recipe
from raytab.generators.external.command import CommandRecipe
from raytab.support.errors import InputError, RunError
from raytab.support.folders import is_uri
from raytab.tables.io.finding import find_files

_ONLY_THE_DRIVER = "Only a job's driver reads tables, so this matters only for a job that is started on this node."


def check_table(path: str, expected_digest: str | None, is_driver: bool) -> Check:
    """Check that this machine can read the table at a path, glob or URI.

    Args:
        path: Where the table is.
        expected_digest: What `digest_of` gave on the user's machine, or None if the file is not there.
        is_driver: Whether a job's driver would run on this machine. Elsewhere, a problem is only a warning.
    """
    problem = _remote_table_problem(path) if is_uri(path) else _local_table_problem(path, expected_digest)
    if problem is None:
        return Check(subject="input", status="ok", message=f"{path} is there.")
    if is_driver:
        return Check(subject="input", status="problem", message=problem)
    return Check(subject="input", status="warning", message=f"{problem} {_ONLY_THE_DRIVER}")


def _local_table_problem(path: str, expected_digest: str | None) -> str | None:
    digest = digest_of(path)
    if digest is None:
        return f"{path} cannot be read. Put it on a file system that the node mounts, or in a bucket."
    if expected_digest not in (None, digest):
        return f"{path} differs from your copy. Bring one up to date, or rename it."
    return None


def _remote_table_problem(uri: str) -> str | None:
    try:
        return None if find_files(uri).matches else f"{uri} matches no file."
    except (InputError, RunError) as error:
        return str(error)


def check_generator(settings: Mapping[str, Any]) -> Check:
    """Check that this machine has the class, the program and the files of a recipe, given as its JSON settings."""
    name = settings["name"]
    try:
        recipe = parse_recipe(settings)
        if isinstance(recipe, CommandRecipe):
            recipe.check_program()
    except InputError as error:
        return Check(subject="generator", status="problem", message=f"the generator {name} cannot run: {error}")
    if getattr(recipe, "fingerprint", None) != settings.get("fingerprint"):
        message = f"the files of the generator {name} are missing or differ from yours. Copy them to the same paths."
        return Check(subject="generator", status="problem", message=message)
    return Check(subject="generator", status="ok", message=f"{name} is installed.")
