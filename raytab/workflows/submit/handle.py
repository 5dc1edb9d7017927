"""A job that has been sent to a cluster."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from raytab.engine.jobs.client import UnreachableError, jobs_client
from raytab.support.errors import InputError, RunError
from raytab.support.folders import Folder, Location, discard_result

OUT_KEY = "raytab_out"  # in the metadata that Ray keeps with the job
_OUTAGE_SECONDS = 60  # for which `wait` bears with a cluster that does not answer
State = Literal["pending", "running", "ended", "stopped", "lost"]


@dataclass(frozen=True)
class SubmissionStatus:
    id: str
    address: str
    state: State
    exit_status: int | None  # None until it is over; 1 if it was stopped or lost
    out: str


@dataclass(frozen=True)
class Submission:
    """A handle on a submitted job. It holds no connection, so `Submission(address, id)` gives it back anywhere."""

    address: str
    id: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"raytab-[0-9a-z-]+", self.id):
            raise InputError(f"'{self.id}' is not an ID that `raytab submit` gave")

    def status(self) -> SubmissionStatus:
        with jobs_client(self.address) as client:
            job = client.get_job_info(self.id)
        state: State
        if not job.status.is_terminal():
            state, exit_status = "pending" if job.status == "PENDING" else "running", None
        elif job.status != "STOPPED" and job.driver_exit_code in range(5):
            state, exit_status = "ended", job.driver_exit_code
        else:
            state, exit_status = "stopped" if job.status == "STOPPED" else "lost", 1
        return SubmissionStatus(self.id, self.address, state, exit_status, (job.metadata or {}).get(OUT_KEY, ""))

    def logs(self) -> str:
        """All that the job has printed, and Ray's account of it if it ended without an exit status."""
        with jobs_client(self.address) as client:
            job = client.get_job_info(self.id)
            printed = client.get_job_logs(self.id)
        return f"{printed}{job.message}\n" if job.status == "FAILED" and job.driver_exit_code is None else printed

    def wait(self, timeout: float | None = None, *, on_line: Callable[[str], object] | None = None) -> int:
        """The job's exit status, once it has one. `on_line` is given each line of its log.

        After `timeout` seconds this raises `TimeoutError`, and the job goes on.
        """
        began = answered = time.monotonic()
        shown = 0
        while True:
            try:
                exit_status = self.status().exit_status  # first, so that the last reading of the log is whole
                if on_line:
                    *lines, unfinished = self.logs().split("\n")
                    if unfinished and exit_status is not None:
                        lines.append(unfinished)
                    for line in lines[shown:]:
                        on_line(line)
                    shown = max(shown, len(lines))
                if exit_status is not None:
                    return exit_status
                answered = time.monotonic()
            except UnreachableError as error:
                if answered == began or time.monotonic() - answered > _OUTAGE_SECONDS:
                    raise RunError(f"{error} The job {self.id} may still be running.") from None
            waited = time.monotonic() - began
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"the job {self.id} has not ended after {timeout:g} s")
            time.sleep(min(0.2 + waited / 50, 5))

    def stop(self) -> None:
        """End the job, and return when it has ended. Its finished models and checkpoints stay in the store."""
        with jobs_client(self.address) as client:
            client.stop_job(self.id)
        self.wait()

    def fetch(self, out: Location) -> Path:
        """Copy this job's result files and report to the local folder `out`."""
        status = self.status()
        if status.state != "ended":
            raise RunError(f"the job {self.id} is {status.state}, so it has no result")
        if not copy_result(Folder.at(status.out), self.id, Folder.at(Path(out))):
            own = own_folder(Folder.at(status.out), self.id)
            raise RunError(
                f"the job {self.id} ended with status {status.exit_status} and left no result here. Its log says why."
                if status.exit_status in (1, 2)
                else f"this machine sees no result in {own}. Copy it from the cluster, or submit with --out s3://..."
            )
        return Path(out)


def own_folder(out: Folder, job_id: str) -> Folder:
    """Only that job ever writes here, so what is found here is neither stale nor another's."""
    return out / "jobs" / job_id


def copy_result(out: Folder, job_id: str, destination: Folder) -> bool:
    """Whether the job left a result to copy. `result.json` comes last, so its presence means that the rest is whole."""
    own = own_folder(out, job_id)
    names = [file.base_name for file in (out / "jobs").files(job_id)]
    if "result.json" not in names:
        return False
    discard_result(destination)
    for name in sorted(names, key=lambda name: name == "result.json"):
        destination.write(name, own.read(name))
    return True
