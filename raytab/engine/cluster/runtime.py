"""Starting a private Ray, or joining a cluster.

Stock Ray listens on every interface and asks cloud metadata addresses where it is, even with usage statistics
off. The embedded one listens on loopback, needs a token, contacts nobody and leaves nothing behind.
"""

import contextlib
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import joblib

from raytab.engine.cluster import janitor
from raytab.support.errors import RunError
from raytab.support.search_path import USERS_PYTHONPATH

_QUIET_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # some heads report even that statistics are off
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would turn Ctrl-C into a study that seems to have ended
}
WORKER_ENVIRONMENT = {
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1",  # work that asked for no GPU must see none
    # glibc would hand each large tensor back to the kernel, and fault it in again on the next step.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
# A private Ray feeds no dashboard, and prestarted workers lack our environment. Both would take CPU from trainers.
_LEAN_ENVIRONMENT = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_LOG_MONITOR_MANY_FILES_THRESHOLD": "0",
    "LOG_NAME_UPDATE_INTERVAL_S": "60",
    "REPORTER_UPDATE_INTERVAL_MS": "60000",
}
_LONGEST_SCRATCH_PATH = 39  # Ray's sockets go below it, and a socket's path is limited
_CONNECT_SECONDS = 20
_PREFIX = "raytab-ray-"
_embedded_running = threading.Lock()


def is_connected() -> bool:
    """Return whether this process is connected to Ray, without importing it."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextlib.contextmanager
def ray_runtime(address: str | None = None) -> Iterator[bool]:
    """Connect to Ray for the length of the block, and yield whether more nodes might join it.

    With an `address` this joins that cluster, and without one it starts a private Ray. If the process is already
    connected, that connection is used and left open.
    """
    if is_connected():
        yield not _embedded_running.locked()
        return
    logging.getLogger("ray.widgets").setLevel(logging.WARNING)  # in a notebook, importing Ray asks for ipywidgets
    connection = _joined(address) if address else _embedded()
    with changed_environment(_QUIET_ENVIRONMENT), _restoring_sigterm(), connection:
        yield address is not None


@contextlib.contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    try:
        head = urlsplit(f"//{address}")
        if head.port:  # where nothing listens, Ray would try for many minutes
            socket.create_connection((head.hostname, head.port), _CONNECT_SECONDS).close()
        _init(address=address, runtime_env={"env_vars": WORKER_ENVIRONMENT})
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise RunError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _embedded() -> Iterator[None]:
    """Run a private Ray on this machine for the length of the block."""
    private = {
        **_LEAN_ENVIRONMENT,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this makes Ray listen on loopback only
        "SPT_NOENV": "1",  # or a process that sets its title overwrites its environment, and the janitor's mark
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    workers = {
        **WORKER_ENVIRONMENT,
        "HOME": str(Path.home()),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        USERS_PYTHONPATH: os.environ.get("PYTHONPATH", ""),
    }
    with _embedded_running, scratch_folder() as scratch, changed_environment(private):
        import ray
        from ray._private import ray_constants
        from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

        # Ray reads these when first imported, which the caller may have done already.
        cluster_allowed = ray_constants.ENABLE_RAY_CLUSTER
        ray_constants.ENABLE_RAY_CLUSTER = False
        AuthenticationTokenLoader.instance().reset_cache()
        try:
            # With this file in its home, the head does not ask which cloud it is on.
            (scratch / "ray_bootstrap_config.yaml").write_text("{}")
            with changed_environment({"HOME": str(scratch), janitor.MARK: str(scratch)}):
                _init(
                    address="local",
                    num_cpus=joblib.cpu_count(),  # Ray would count the cores that taskset or Slurm has barred
                    include_dashboard=False,
                    _temp_dir=str(scratch / "ray"),
                    runtime_env={"env_vars": workers},
                )
            yield
        finally:
            ray.shutdown()
            ray_constants.ENABLE_RAY_CLUSTER = cluster_allowed
            AuthenticationTokenLoader.instance().reset_cache()


def _init(**options: Any) -> None:
    import ray

    ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield an owner-only folder for Ray's logs and spilled rows, and start the janitor that will remove it."""
    length = len(str(Path(tempfile.gettempdir(), _PREFIX))) + 8  # mkdtemp adds eight characters
    folder = tempfile.mkdtemp(prefix=_PREFIX, dir=None if length <= _LONGEST_SCRATCH_PATH else "/tmp")
    # The janitor is in a session of its own, so that Ctrl-C does not reach it.
    with subprocess.Popen(
        [sys.executable, "-P", janitor.__file__, folder], stdin=subprocess.PIPE, start_new_session=True
    ):
        yield Path(folder)


@contextlib.contextmanager
def changed_environment(changes: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of the block."""
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextlib.contextmanager
def _restoring_sigterm() -> Iterator[None]:
    """Put back the caller's SIGTERM handler afterwards. Ray installs one of its own, and leaves it."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
