"""Making a job's paths mean the same on a cluster, where the working directory is a temporary folder."""

import copy
import glob
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args
from urllib.parse import urlsplit

from raytab.attacks.evidence import Need
from raytab.attacks.registry import select_attacks
from raytab.generators import Recipe
from raytab.generators.external.fingerprints import FingerprintedRecipe
from raytab.generators.external.python_class import CustomRecipe
from raytab.support.errors import InputError
from raytab.support.folders import Location, is_uri
from raytab.support.settings import is_settings_file, merge, read_yaml
from raytab.tables.linked.metadata import metadata_content
from raytab.workflows.settings import RunJob
from raytab.workflows.study.design import Study


def absolute_location(location: Location) -> str:
    """Return `location` as a URI or an absolute path, and refuse a URI that holds a password.

    Symbolic links are not resolved, since the cluster may reach a mount by the link alone.
    """
    text = os.fspath(location).removeprefix("file://")
    if not is_uri(text):
        return str(Path(text).expanduser().absolute())
    if urlsplit(text).password:
        raise InputError("anyone who can list jobs can read their URIs, so give credentials to the cluster's nodes")
    return text


def portable_job(job: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of the job in which the tables' paths are absolute, and recipes and metadata are read in."""
    job = copy.deepcopy(job)
    study = _section(job, "study")
    datasets = {} if study.get("folder") else _section(study, "datasets")
    path_settings = [(_section(job, "data"), "path"), (study, "folder")]
    path_settings += [(_section(datasets, name), "path") for name in datasets]
    for section, key in path_settings:
        if section.get(key) and isinstance(section[key], str | os.PathLike):
            section[key] = absolute_location(section[key])
    for data in (
        _section(job, "data"),
        *(_section(_section(study, "datasets"), name) for name in _section(study, "datasets")),
    ):
        if isinstance(data.get("metadata"), str | os.PathLike):
            data["metadata"] = metadata_content(data["metadata"])
    recipe = job.get("generator")
    if isinstance(recipe, str | os.PathLike) and is_settings_file(recipe):
        job["generator"] = read_yaml(Path(recipe))
    return job


def job_inputs(job: dict[str, Any]) -> tuple[list[str], list[Recipe]]:
    """Validate a portable job as far as is possible without its data.

    Return the paths, globs and URIs of the tables that it will read, and its generators' recipes.
    """
    folder = _section(job, "study").get("folder")
    tables = [f"{glob.escape(folder)}/[!.]*"] if isinstance(folder, str) else []
    recipes: dict[str, Recipe] = {}
    for run in _runs(job):
        needs = [need for need in get_args(Need) if need != "linked" or run.data.metadata]
        select_attacks(run.attacks, run.attack_settings, needs)  # refuses unknown names and settings
        run.planned_risks()  # likewise
        path = run.data.path
        if path:
            tables.append(absolute_location(path) if is_uri(path) else posixpath.join(folder or "", path))
        elif not (folder or run.data.openml):
            raise InputError("data.path is not set. Give a file, a glob or a URI: --set data.path=FILE")
        recipes |= {recipe.model_dump_json(): recipe for recipe in (run.generator, run.shadows.recipe(run.generator))}
    return list(dict.fromkeys(tables)), list(recipes.values())


def check_job(job: dict[str, Any]) -> list[str]:
    """Refuse a portable job that is invalid or has relative paths. Return its tables' paths and globs, but no URIs."""
    tables, recipes = job_inputs(job)
    for recipe in recipes:
        if isinstance(recipe, FingerprintedRecipe) and not isinstance(recipe, CustomRecipe):
            _refuse_relative(*recipe.files())
    local = [table for table in tables if not is_uri(table)]
    _refuse_relative(*local)
    return local


def _runs(job: dict[str, Any]) -> Iterator[RunJob]:
    """Yield the job itself if it is a run, or the run of each cell if it is a study."""
    if "study" not in job:
        yield RunJob.parse(job)
        return
    if isinstance(_section(job, "study").get("folder"), str):  # it may be that only the cluster can list it
        job = merge(job, {"study.folder": None, "data.path": None})
    yield from (cell.job for cell in Study.parse(job).cells())


def _refuse_relative(*paths: Location) -> None:
    for path in paths:
        if not Path(path).is_absolute():
            raise InputError(f"{path} is not sent with the job. Name it by an absolute path that the cluster mounts.")


def _section(settings: dict[str, Any], key: str) -> dict[str, Any]:
    """Return a section of the settings, or an empty one if it is missing or malformed. Validation reports that."""
    section = settings.get(key)
    return section if isinstance(section, dict) else {}
