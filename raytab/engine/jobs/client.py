"""A client for Ray's Jobs API, whose errors say what to do about them."""

import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
from ray._private.ray_constants import WORKER_PROCESS_SETUP_HOOK_ENV_VAR
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from raytab.engine.cluster.runtime import changed_environment
from raytab.support.errors import InputError, RunError

_TIMEOUT_SECONDS = (10, 120)  # to connect, and to answer


class UnreachableError(RunError):
    """The cluster did not answer. A later request may succeed."""


class _Client(JobSubmissionClient):
    def _do_request(self, method: str, endpoint: str, **options: Any) -> requests.Response:
        """Add a timeout and tell HTTP statuses apart. Ray's client waits for ever, and raises one error for all."""
        response = super()._do_request(method, endpoint, timeout=_TIMEOUT_SECONDS, **options)
        if response.status_code in (502, 503, 504):  # from a proxy that cannot reach the head
            raise ConnectionError
        job = re.match(r"/api/jobs/([^/]+)", endpoint)
        if response.status_code == 404 and job:
            raise RunError(f"the cluster has no job {job[1]}. A head forgets its jobs when it restarts.")
        return response


@contextlib.contextmanager
def jobs_client(address: str) -> Iterator[JobSubmissionClient]:
    """Yield a client for the dashboard at `address`.

    Within the block, a refused token becomes `InputError`, no answer becomes `UnreachableError`, and any other failed
    request becomes `RunError`.
    """
    if not re.fullmatch(r"https?://[^/@\s]+(/[^?#\s]*)?", address) or not urlsplit(address).hostname:
        raise InputError("the address must be the URL of Ray's dashboard, such as http://127.0.0.1:8265, with no login")
    logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
    logging.getLogger("ray._private.runtime_env.packaging").setLevel(logging.WARNING)
    AuthenticationTokenLoader.instance().reset_cache()  # or a token that has been corrected would not be read
    try:
        # Ray prefers this variable, and then RAY_ADDRESS, to the address that it is given.
        with changed_environment({"RAY_API_SERVER_ADDRESS": address}):
            client = _Client(address)
        yield client
    except AuthenticationError as error:
        problem = "refused the token" if "invalid" in str(error).lower() else "needs a token, or has tokens turned off"
        raise InputError(
            f"the cluster at {address} {problem}. Put its token in RAY_AUTH_TOKEN, in a file that RAY_AUTH_TOKEN_PATH "
            "names, or in ~/.ray/auth_token; `ray get-auth-token` prints it on the head."
        ) from None
    except (ConnectionError, requests.ConnectionError, requests.Timeout):
        raise UnreachableError(
            f"cannot reach Ray at {address}. Give the dashboard's port, which is usually 8265, and check that the "
            "tunnel to it is open (`ray dashboard` or `kubectl port-forward`)."
        ) from None
    except RunError:
        raise
    except (RuntimeError, requests.RequestException) as error:
        raise RunError(f"the request to {address} failed: {error}") from None


def start_job(address: str, job_id: str, module: str, folder: Path, metadata: dict[str, str]) -> None:
    """Upload `folder`, and start `python -m module` in it on the head.

    A shell reads that command, so it must hold nothing that came from the user.
    """
    # The `worker_process_setup_hook` field would reach only the workers of the job, after it had started.
    hook = {WORKER_PROCESS_SETUP_HOOK_ENV_VAR: "raytab.engine.jobs.staging.prefer_rays_python"}
    with jobs_client(address) as client:
        client.submit_job(
            entrypoint=f"python -m {module}",
            submission_id=job_id,
            runtime_env={"working_dir": str(folder), "env_vars": hook},
            metadata=metadata,
        )
