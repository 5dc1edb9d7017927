"""Ray's Jobs API, with failures that name their remedy."""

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

_SECONDS = (10, 120)  # to connect, and to answer


class UnreachableError(RunError):
    """The cluster did not answer, and may yet."""


class _Client(JobSubmissionClient):
    def _do_request(self, method: str, endpoint: str, **options: Any) -> requests.Response:
        """Ray's own waits for ever, and tells one status from another only in the text of a RuntimeError."""
        response = super()._do_request(method, endpoint, timeout=_SECONDS, **options)
        if response.status_code in (502, 503, 504):  # a proxy's word that it cannot reach the head
            raise ConnectionError
        if response.status_code == 404 and (job := re.match(r"/api/jobs/([^/]+)", endpoint)):
            raise RunError(f"the cluster has no job {job[1]}. A head forgets its jobs when it restarts.")
        return response


@contextlib.contextmanager
def jobs_client(address: str) -> Iterator[JobSubmissionClient]:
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


def start(address: str, job_id: str, module: str, folder: Path, metadata: dict[str, str]) -> None:
    """Run a module of the staged `folder` on the head. A shell reads the command, so it holds nothing of the user's."""
    # The `worker_process_setup_hook` field would reach only the workers of the job, after it had started.
    hook = {WORKER_PROCESS_SETUP_HOOK_ENV_VAR: "raytab.engine.jobs.staging.prefer_rays_python"}
    with jobs_client(address) as client:
        client.submit_job(
            entrypoint=f"python -m {module}",
            submission_id=job_id,
            runtime_env={"working_dir": str(folder), "env_vars": hook},
            metadata=metadata,
        )
