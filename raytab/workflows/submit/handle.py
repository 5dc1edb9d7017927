"""Following a job that has been sent to a cluster, and fetching its result."""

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
_OUTAGE_SECONDS = 60  # how long `wait` tolerates a cluster that does not answer
_OWN_EXIT_STATUSES = range(5)  # those that raytab ends with; any other means that the job was killed
JobState = Literal["pending", "running", "ended", "stopped", "lost"]


@dataclass(frozen=True)
class SubmissionStatus:
    """Where a submitted job stands. `raytab job status` prints these fields as JSON."""

    id: str
    address: str
    state: JobState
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
        """Ask the cluster for the job's state, and for its exit status if it has one."""
        with jobs_client(self.address) as client:
            job = client.get_job_info(self.id)
        state: JobState
        if not job.status.is_terminal():
            state = "pending" if job.status == "PENDING" else "running"
            exit_status = None
        elif job.status != "STOPPED" and job.driver_exit_code in _OWN_EXIT_STATUSES:
            state = "ended"
            exit_status = job.driver_exit_code
        else:
            state = "stopped" if job.status == "STOPPED" else "lost"
            exit_status = 1
        out = (job.metadata or {}).get(OUT_KEY, "")
        return SubmissionStatus(self.id, self.address, state, exit_status, out)

    def logs(self) -> str:
        """Return all that the job has printed, with Ray's own message if it ended without an exit status."""
        with jobs_client(self.address) as client:
            job = client.get_job_info(self.id)
            printed = client.get_job_logs(self.id)
        if job.status == "FAILED" and job.driver_exit_code is None:
            return f"{printed}{job.message}\n"
        return printed

    def wait(self, timeout: float | None = None, *, on_line: Callable[[str], object] | None = None) -> int:
        """Wait for the job to end, and return its exit status. `on_line` is called with each line of its log.

        After `timeout` seconds this raises `TimeoutError`, and the job goes on.
        """
        began = time.monotonic()
        last_answer = None
        lines_shown = 0
        while True:
            try:
                exit_status = self.status().exit_status  # first, so that the last reading of the log is whole
                if on_line:
                    lines = self._log_lines(ended=exit_status is not None)
                    for line in lines[lines_shown:]:
                        on_line(line)
                    lines_shown = max(lines_shown, len(lines))
                if exit_status is not None:
                    return exit_status
                last_answer = time.monotonic()
            except UnreachableError as error:
                if last_answer is None or time.monotonic() - last_answer > _OUTAGE_SECONDS:
                    raise RunError(f"{error} The job {self.id} may still be running.") from None
            waited = time.monotonic() - began
            if timeout is not None and waited >= timeout:
                raise TimeoutError(f"the job {self.id} has not ended after {timeout:g} s")
            time.sleep(min(0.2 + waited / 50, 5))

    def _log_lines(self, ended: bool) -> list[str]:
        """Return the lines of the log. One with no newline yet is held back until the job has ended."""
        *lines, unfinished = self.logs().split("\n")
        if unfinished and ended:
            lines.append(unfinished)
        return lines

    def stop(self) -> None:
        """End the job, and return when it has ended. Its finished models and checkpoints stay in the store."""
        with jobs_client(self.address) as client:
            client.stop_job(self.id)
        self.wait()

    def fetch(self, out: Location) -> Path:
        """Copy the job's result files and report to the local folder `out`, and return that folder.

        Raises `RunError` if the job has not ended, or if this machine sees no result.
        """
        status = self.status()
        if status.state != "ended":
            raise RunError(f"the job {self.id} is {status.state}, so it has no result")
        job_out = Folder.at(status.out)
        if copy_result(job_out, self.id, Folder.at(Path(out))):
            return Path(out)
        if status.exit_status in (1, 2):  # it failed, or its input was bad
            raise RunError(
                f"the job {self.id} ended with status {status.exit_status} and left no result here. Its log says why."
            )
        own = own_folder(job_out, self.id)
        raise RunError(f"this machine sees no result in {own}. Copy it from the cluster, or submit with --out s3://...")


def own_folder(out: Folder, job_id: str) -> Folder:
    """Return the folder under `out` that only this job writes to, so that a result there is never stale."""
    return out / "jobs" / job_id


def copy_result(out: Folder, job_id: str, destination: Folder) -> bool:
    """Copy the files of a job's own folder to `destination`, and return whether there was a result to copy.

    `result.json` is written last, so wherever it is present the other files are whole.
    """
    own = own_folder(out, job_id)
    names = [file.base_name for file in (out / "jobs").files(job_id)]
    if "result.json" not in names:
        return False
    discard_result(destination)
    for name in sorted(names, key=lambda name: name == "result.json"):
        destination.write(name, own.read(name))
    return True
