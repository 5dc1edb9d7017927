"""A small process that clears up after the embedded Ray, however the driver ends.

It waits for its standard input to close, which even SIGKILL of the driver causes. Then it ends the processes
that carry the run's mark, and removes the folder in which Ray may have spilled rows.
"""

import contextlib
import os
import shutil
import sys

import psutil

MARK = "RAYTAB_RAY_FOLDER"  # an environment variable; every process of one embedded Ray has its folder there


def _marked_processes(folder: str, driver: int) -> list[psutil.Process]:
    marked = []
    for process in psutil.process_iter(["environ"], ad_value={}):
        environment = process.info["environ"] or {}
        if environment.get(MARK) == folder and process.pid not in (os.getpid(), driver):
            marked.append(process)
    return marked


def main(folder: str) -> None:
    """Wait for the driver to end, then end the processes of the Ray that uses `folder`, and remove it."""
    driver = os.getppid()
    sys.stdin.read()
    stragglers = _marked_processes(folder, driver)
    for process in stragglers:
        with contextlib.suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(stragglers, timeout=2)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
