"""Asking a cluster's head a question. The Jobs API cannot read a file or call a function, so a short job does."""

import json
from pathlib import Path
from typing import Any

from raytab.engine.jobs.client import jobs_client, start_job
from raytab.engine.jobs.visible_paths import ANSWER_PREFIX
from raytab.support.errors import RunError
from raytab.workflows.submit.handle import Submission


def ask_head(job: Submission, module: str, folder: Path) -> Any:
    """Run `module` on the head in the staged `folder`, and return the JSON that it prints after `ANSWER_PREFIX`.

    `job` gives the address and an unused ID. The cluster keeps no record of it afterwards.
    """
    start_job(job.address, job.id, module, folder, {})
    job.wait()
    log = job.logs()
    with jobs_client(job.address) as client:
        client.delete_job(job.id)
    _, answered, answer = log.rpartition(ANSWER_PREFIX)
    if not answered:
        raise RunError(f"the head could not run a job, so nothing was submitted. Its log:\n{log}")
    return json.loads(answer.partition("\n")[0])
