"""A small process that clears up after the embedded Ray, however the driver ends.

It waits for its standard input to close, which even SIGKILL of the driver causes. Then it ends the processes
that carry the run's mark, and removes the folder in which Ray may have spilled rows.
"""

import contextlib
import os
import shutil
import sys

import psutil

MARK = "RAYTAB_RAY_FOLDER"  # in the environment of every process of one embedded Ray


def _marked(folder: str, driver: int) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"], ad_value={})
    return [
        p for p in processes if (p.info["environ"] or {}).get(MARK) == folder and p.pid not in (os.getpid(), driver)
    ]


def main(folder: str) -> None:
    driver = os.getppid()
    sys.stdin.read()
    stragglers = _marked(folder, driver)
    for process in stragglers:
        with contextlib.suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(stragglers, timeout=2)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
