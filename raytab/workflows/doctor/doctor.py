"""Checking this machine or a cluster, by whichever kind of address the user has."""

import os
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

from raytab.engine.jobs.visible_paths import digest_of
from raytab.support.errors import InputError
from raytab.support.folders import Location, is_uri
from raytab.workflows.doctor.examine import REQUEST_FILE, Diagnosis, Request, examine
from raytab.workflows.settings import JobSource, read_job
from raytab.workflows.submit.job_paths import absolute_location, job_inputs, portable_job


def doctor(
    job: JobSource | None = None,
    *,
    address: str | None = None,
    store: Location | None = None,
    inputs: Sequence[Location] = (),
    settings: Mapping[str, Any] | None = None,
) -> Diagnosis:
    """Check each node's software, store, input paths and GPUs, and return what was found.

    Args:
        job: A job file, or its content as a mapping, whose tables and generators are looked for.
        address: A cluster to join, as for `run`, or the URL of its dashboard, as for `submit`. None is this machine.
        store: The folder or URI that every node must be able to read and write.
        inputs: The paths or URIs of further tables to look for.
        settings: Changes to `job`, by the keys that `--set` takes.

    Raises:
        InputError: The job is invalid.
        RunError: The cluster cannot be reached.
    """
    if settings and job is None:
        raise InputError("--set changes a job, so name the job file too")
    tables, recipes = job_inputs(portable_job(read_job(job, settings or {}))) if job is not None else ([], [])
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    tables += map(absolute_location, paths)
    request = Request(
        store=None if store is None else absolute_location(store),
        tables={path: None if is_uri(path) else digest_of(path) for path in tables},
        recipes=[recipe.model_dump(mode="json") for recipe in recipes],
    )
    if address and address.startswith(("http://", "https://")):
        return _examine_through_dashboard(request, address)
    return examine(request, address)


def _examine_through_dashboard(request: Request, address: str) -> Diagnosis:
    # These import Ray, which a private Ray must be the first to do.
    from raytab.engine.jobs.staging import staged
    from raytab.workflows.submit.handle import Submission
    from raytab.workflows.submit.head import ask_head

    with staged({REQUEST_FILE: request.model_dump_json()}) as folder:
        job = Submission(address, f"raytab-doctor-{secrets.token_hex(8)}")
        return Diagnosis.model_validate(ask_head(job, "raytab.workflows.doctor", folder))
