"""Running checks on every node of a cluster.

This module must not import torch, so that the checks which do not need it start quickly.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import ray

from raytab.engine.checks.check import Check, CheckStatus, Subject
from raytab.engine.cluster.nodes import GPU_WORKER_ENVIRONMENT, on_node

Node = dict[str, Any]  # as `ray.nodes` describes it
_ANSWER_SECONDS = 120
# A check reserves no GPU, so that it never waits behind another job's models. This lets it see one all the same.
_SEEING_GPUS = {"env_vars": GPU_WORKER_ENVIRONMENT | {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}}


class Inspection:
    """Checks that run side by side, each on its own node.

    Args:
        unanswered: The status of a check that does not end in time, or whose process is lost.
        seconds: How long to wait for all the checks.
    """

    def __init__(self, unanswered: CheckStatus, seconds: float = _ANSWER_SECONDS) -> None:
        self._unanswered = unanswered
        self._seconds = seconds
        self._started: list[tuple[Node, Subject, ray.ObjectRef]] = []

    def check_node(self, node: Node, checks: Callable[[], list[Check]]) -> None:
        """Start `checks` on a node."""
        answer = _run.options(scheduling_strategy=on_node(node["NodeID"])).remote(checks)
        self._started.append((node, "node", answer))

    def check_gpus(self, node: Node, thorough: bool) -> None:
        """Start a check of each GPU that a node declares. A `thorough` check also looks for one that it does not."""
        count = int(node["Resources"].get("GPU", 0))
        checks = [partial(_check_gpu, index, thorough) for index in range(count)]
        if thorough and not count and node["Resources"].get("CPU"):
            checks.append(partial(_check_for_undeclared_gpu))
        task = _run_in_new_process.options(scheduling_strategy=on_node(node["NodeID"]), runtime_env=_SEEING_GPUS)
        self._started += [(node, "gpu", task.remote(check)) for check in checks]

    def results(self) -> list[Check]:
        """Wait for the checks, and return what they found, node by node."""
        answers = [answer for _, _, answer in self._started]
        if answers:
            ray.wait(answers, num_returns=len(answers), timeout=self._seconds)
        checks = []
        for node, subject, answer in self._started:
            place = {"node": _name_of(node), "node_id": node["NodeID"]}
            checks += [check.model_copy(update=place) for check in self._checks_in(answer, subject)]
        return sorted(checks, key=lambda check: (check.node, check.node_id))

    def _checks_in(self, answer: ray.ObjectRef, subject: Subject) -> list[Check]:
        """Return a task's checks, or else a check that says why there are none."""
        status = self._unanswered
        try:
            return ray.get(answer, timeout=0)
        except ray.exceptions.RayTaskError as error:
            status = "problem"
            cause = str(error.cause).strip().rpartition("\n")[-1]
            message = f"this raytab does not run ({cause}). Install it on every node, or use `raytab submit`."
        except ray.exceptions.GetTimeoutError:
            ray.cancel(answer, force=True)
            message = f"the {subject} check did not end in {self._seconds:g} s. Look at its load and its network."
        except ray.exceptions.RayError as error:
            message = f"the {subject} check was cut short ({type(error).__name__}). The node may have left the cluster."
        return [Check(subject=subject, status=status, message=message)]


def _name_of(node: Node) -> str:
    """Return a node's address, with its host name if that is another."""
    address = node["NodeManagerAddress"]
    host = node["NodeManagerHostname"]
    return address if host in ("", address) else f"{address} ({host})"


@ray.remote(num_cpus=0, max_retries=0)
def _run(checks: Callable[[], list[Check]]) -> list[Check]:
    return checks()


@ray.remote(num_cpus=0, max_retries=0, max_calls=1)
def _run_in_new_process(checks: Callable[[], list[Check]]) -> list[Check]:
    return checks()


def _check_gpu(index: int, thorough: bool) -> list[Check]:
    """Check a node's GPU in the way that a trainer meets it: as the only one that the process can see."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    device = allowed.split(",")[index] if allowed else str(index)
    os.environ["CUDA_VISIBLE_DEVICES"] = device
    from raytab.engine.checks.gpu import check_gpu  # only now, since CUDA reads that variable once

    return [check_gpu(f"GPU {device}", thorough)]


def _check_for_undeclared_gpu() -> list[Check]:
    from raytab.engine.checks.gpu import check_for_undeclared_gpu

    return check_for_undeclared_gpu()
