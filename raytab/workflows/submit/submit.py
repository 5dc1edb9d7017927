"""Sending a run or a study to a cluster, once it is known that the cluster can read its tables."""

import contextlib
import json
import secrets
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from raytab.engine.jobs import visible_paths
from raytab.engine.jobs.client import start_job
from raytab.engine.jobs.staging import staged
from raytab.support.errors import InputError
from raytab.support.files import default_out, private_folder
from raytab.support.folders import Folder, Location, discard_result, is_uri
from raytab.workflows.naming import with_names
from raytab.workflows.settings import JobSource, read_job
from raytab.workflows.submit.handle import OUT_KEY, Submission
from raytab.workflows.submit.head import ask_head
from raytab.workflows.submit.job_paths import absolute_location, check_job, portable_job

_WHERE_TO_SHARE = "on a file system that the cluster mounts, by the path that it has there, or in a bucket (s3://...)"


def submit(
    job: JobSource,
    *,
    address: str,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    store: Location | None = None,
) -> Submission:
    """Start a run on a cluster, or a study if the job has that section, and return a handle on it without waiting.

    `job` is a job file, or its content as a mapping. `address` is the URL of the cluster's dashboard. `settings`
    takes the keys that `--set` does. The cluster writes results to `out`, and keeps models in `store`.

    Only raytab and the job are sent. The data, `out` and `store` must be URIs, or paths that the cluster mounts.
    Raises `InputError` if the job is invalid or the cluster does not see those paths.
    """
    if out is None:
        out = default_out("job" if isinstance(job, Mapping) else job)
    if not is_uri(out):  # this machine need have no access to a bucket, which the job clears when it starts
        discard_result(Folder.at(out))
    content = portable_job(read_job(job, settings or {}, seed))
    if with_names(content) != [content]:
        raise InputError(
            "a submitted job cannot hold a class or an instance. Install it on the cluster and name it as "
            "module:Class, or call raytab.run(..., address=...) from a machine of the cluster."
        )
    tables = check_job(content)
    try:
        text = yaml.safe_dump(content, sort_keys=False)  # a factor's first level is its baseline
    except yaml.YAMLError:
        raise InputError("a submitted job can hold only text, numbers, dates, lists and mappings") from None
    submission = Submission(address, f"raytab-{secrets.token_hex(8)}")
    manifest = {
        "id": submission.id,
        "command": "study" if "study" in content else "run",
        "out": absolute_location(out),
        "store": None if store is None else absolute_location(store),
    }
    with (
        _marker_files({"--out": out, "--store": store}) as markers,
        staged(
            {"job.yaml": text, visible_paths.MANIFEST: json.dumps(manifest | {"paths": [*tables, *markers]})}
        ) as folder,
    ):
        if tables or markers:
            lookup = Submission(address, f"{submission.id}-look")
            _refuse_unshared(ask_head(lookup, visible_paths.__name__, folder), tables, markers)
        start_job(address, submission.id, "raytab.cli.driver", folder, {OUT_KEY: absolute_location(out)})
    return submission


@contextlib.contextmanager
def _marker_files(folders: Mapping[str, Location | None]) -> Iterator[dict[str, str]]:
    """Put a temporary file in each folder that has a relative path, and yield each file's path with its option.

    A relative path means a folder of this machine's. If the head sees the file, it shares that folder.
    """
    with contextlib.ExitStack() as stack:
        markers = {}
        for option, folder in folders.items():
            if folder is not None and not is_uri(folder) and not Path(folder).is_absolute():
                here = private_folder(Path(absolute_location(folder)))
                marker = stack.enter_context(tempfile.NamedTemporaryFile(dir=here, prefix=".raytab-"))
                markers[marker.name] = option
        yield markers


def _refuse_unshared(on_head: Mapping[str, str | None], tables: list[str], markers: Mapping[str, str]) -> None:
    """Raise `InputError` unless the head sees every marker, and sees each table as this machine does."""
    for table in tables:
        here = visible_paths.digest_of(table)
        if on_head[table] is None and here is None:
            raise InputError(f"{table}: no such file, here or on the cluster")
        if on_head[table] is None:
            raise InputError(
                f"the cluster cannot read {table}, and data is never sent with a job. Put it {_WHERE_TO_SHARE}."
            )
        if here not in (None, on_head[table]):
            raise InputError(f"{table} is not the same here and on the cluster. Bring one up to date, or rename it.")
    for marker, option in markers.items():
        if on_head[marker] is None:
            raise InputError(
                f"the cluster does not share {Path(marker).parent}. Give {option} a folder {_WHERE_TO_SHARE}."
            )
