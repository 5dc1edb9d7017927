"""Giving a pretend GPU to each Ray worker that does GPU work. Ray calls `install` as a worker starts."""

import os
import sys
from pathlib import Path

_USERS_OF_TORCH = ("raytab.engine.checks.gpu", "raytab.engine.cluster.work")
_in_use = []


def environment(fault_file):
    """Return the variables for a node whose GPUs have whichever fault `fault_file` names, if it exists."""
    return {"__RAY_WORKER_PROCESS_SETUP_HOOK_ENV_VAR": f"{__name__}.install", "GPU_FAULT_FILE": str(fault_file)}


def install():
    if "RAYTAB_GPU_WORKER" in os.environ:
        sys.meta_path.insert(0, _PretendOnImport)


class _PretendOnImport:
    """Starts the pretend GPU when the worker first needs torch. Ray starts more workers than it uses."""

    @staticmethod
    def find_spec(name, path, target=None):
        if name in _USERS_OF_TORCH and not _in_use:
            from tests.pretend_gpu import pretend_gpu

            fault_file = Path(os.environ["GPU_FAULT_FILE"])
            _in_use.append(pretend_gpu(fault_file.read_text() if fault_file.exists() else None))
            _in_use[0].__enter__()
