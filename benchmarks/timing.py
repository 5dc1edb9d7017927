"""What the benchmarks share."""

import contextlib
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch

THIS_CHECKOUT = Path(__file__).resolve().parents[1]


def data_folder() -> Path:
    if not os.environ.get("RAYTAB_DATA"):
        sys.exit("Set RAYTAB_DATA to the folder that holds midst/ and tables/.")
    return Path(os.environ["RAYTAB_DATA"]).resolve()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def run_raytab(*arguments: str) -> tuple[float, float]:
    return run_command([sys.executable, "-m", "raytab", *arguments])


def run_checkout(checkout: Path, *arguments: str) -> tuple[float, float]:
    """What `run_command` gives for the raytab in `checkout`. Paths among the arguments must be absolute."""
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    with contextlib.chdir(checkout):  # Ray's workers look for the package in the working folder first
        return run_command([sys.executable, "-m", "raytab", *arguments], environment)


def run_command(command: list[str], environment: dict[str, str] | None = None) -> tuple[float, float]:
    """The command's seconds, and the peak memory of its largest process in GiB."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment).pid, 0)
    if status:
        sys.exit(f"failed: {shlex.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def race(*contenders: Callable[[], object], rounds: int = 8) -> list[float]:
    """Each one's best time after a warm-up. They take turns, so a busy spell slows them alike."""
    times = [[seconds(work) for work in contenders] for _ in range(rounds + 1)]
    return [min(own) for own in zip(*times[1:], strict=True)]
