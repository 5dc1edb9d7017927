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
from raytab.engine.jobs.client import jobs_client, start
from raytab.engine.jobs.staging import staged
from raytab.support.errors import InputError, RunError
from raytab.support.files import default_out, private_folder
from raytab.support.folders import Location, is_uri
from raytab.workflows.settings import JobSource, read_job
from raytab.workflows.submit.handle import OUT_KEY, Submission
from raytab.workflows.submit.job_paths import anchored, checked_tables, portable

_SHARE_IT = "on a file system that the cluster mounts, by the path that it has there, or in a bucket (s3://...)"


def submit(
    job: JobSource,
    *,
    address: str,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    store: Location | None = None,
) -> Submission:
    """Start a run, or a study if the job has that section, on the cluster whose dashboard is at `address`.

    Only raytab and the job are sent. The data, `out` and `store` must be URIs, or paths that the cluster mounts.
    """
    content = portable(read_job(job, settings or {}, seed))
    tables = checked_tables(content)
    try:
        text = yaml.safe_dump(content, sort_keys=False)  # a factor's first level is its baseline
    except yaml.YAMLError:
        raise InputError("a submitted job can hold only text, numbers, dates, lists and mappings") from None
    out = default_out("job" if isinstance(job, Mapping) else job) if out is None else out
    submission = Submission(address, f"raytab-{secrets.token_hex(8)}")
    order = {
        "id": submission.id,
        "command": "study" if "study" in content else "run",
        "out": anchored(out),
        "store": None if store is None else anchored(store),
    }
    with (
        _marked({"--out": out, "--store": store}) as marks,
        staged({"job.yaml": text, visible_paths.MANIFEST: json.dumps(order | {"paths": [*tables, *marks]})}) as folder,
    ):
        if tables or marks:
            _refuse_unseen(_seen_by_head(submission, folder), tables, marks)
        start(address, submission.id, "raytab.cli.driver", folder, {OUT_KEY: anchored(out)})
    return submission


@contextlib.contextmanager
def _marked(folders: Mapping[str, Location | None]) -> Iterator[dict[str, str]]:
    """A file in each folder with a relative path. Such a path means this machine's folder, so the head must see it."""
    with contextlib.ExitStack() as stack:
        marks = {}
        for option, folder in folders.items():
            if folder is not None and not is_uri(folder) and not Path(folder).is_absolute():
                here = private_folder(Path(anchored(folder)))
                marks[stack.enter_context(tempfile.NamedTemporaryFile(dir=here, prefix=".raytab-")).name] = option
        yield marks


def _seen_by_head(submission: Submission, folder: Path) -> dict[str, str | None]:
    """The Jobs API has no way to look at a file, so a short job does."""
    look = Submission(submission.address, f"{submission.id}-look")
    start(look.address, look.id, visible_paths.__name__, folder, {})
    look.wait()
    log = look.logs()
    with jobs_client(look.address) as client:
        client.delete_job(look.id)
    _, answered, answer = log.rpartition(visible_paths.ANSWER)
    if not answered:
        raise RunError(f"the head could not run a job, so nothing was submitted. Its log:\n{log}")
    return json.loads(answer.partition("\n")[0])


def _refuse_unseen(seen: Mapping[str, str | None], tables: list[str], marks: Mapping[str, str]) -> None:
    for table in tables:
        here = visible_paths.digest_of(table)
        if seen[table] is None and here is None:
            raise InputError(f"{table}: no such file, here or on the cluster")
        if seen[table] is None:
            raise InputError(f"the cluster cannot read {table}, and data is never sent with a job. Put it {_SHARE_IT}.")
        if here not in (None, seen[table]):
            raise InputError(f"{table} is not the same here and on the cluster. Bring one up to date, or rename it.")
    for mark, option in marks.items():
        if seen[mark] is None:
            raise InputError(f"the cluster does not share {Path(mark).parent}. Give {option} a folder {_SHARE_IT}.")
