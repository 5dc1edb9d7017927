"""Keeping raytab's own import path from the programs that it runs.

An embedded Ray's workers get the driver's whole import path as PYTHONPATH. A user's program that inherited it would
import raytab's libraries in place of those in its own environment.
"""

import os

USERS_PYTHONPATH = "RAYTAB_USERS_PYTHONPATH"  # in such a worker, the driver's own PYTHONPATH


def users_environment() -> dict[str, str]:
    """Return this process's environment, with PYTHONPATH as the user set it."""
    environment = dict(os.environ)
    if USERS_PYTHONPATH in environment:
        environment["PYTHONPATH"] = environment.pop(USERS_PYTHONPATH)
    return environment
