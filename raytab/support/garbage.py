"""Garbage collection in a process that is raytab's own."""

import atexit
import gc


def collect_less_often() -> None:
    """Spare this process most of its full collections, which take a fifth of the time of importing torch and the rest.

    It is for the command line, and not for a program that only imports raytab.
    """
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # the system takes the memory back anyway
