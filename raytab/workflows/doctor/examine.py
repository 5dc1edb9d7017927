"""The doctor's checks, made from a machine that is part of the cluster."""

import contextlib
from dataclasses import replace
from functools import partial
from typing import Any

from raytab.engine.checks.check import Check
from raytab.engine.checks.inputs import check_generator, check_table
from raytab.engine.checks.software import check_imports, check_versions, installed_versions
from raytab.engine.checks.store import StoreMarker, marking_store
from raytab.engine.cluster.runtime import ray_runtime
from raytab.support.errors import InputError, RunError
from raytab.support.folders import Folder
from raytab.support.settings import Record

REQUEST_FILE = "doctor.json"
_STORE_WAIT_SECONDS = 10  # a job would wait out an outage, but the doctor reports it


class Request(Record):
    """What to check besides the software and the GPUs."""

    store: str | None
    tables: dict[str, str | None]  # each path or URI, with its digest on the user's machine if it is there
    recipes: list[dict[str, Any]]


class Diagnosis(Record):
    """What `raytab.doctor` found."""

    checks: tuple[Check, ...]

    @property
    def ok(self) -> bool:
        """Whether no check found a problem. There may still be warnings."""
        return all(check.status != "problem" for check in self.checks)


def examine(request: Request, address: str | None) -> Diagnosis:
    """Join the cluster at `address`, or start a private Ray, and check every node that is up."""
    with ray_runtime(address), contextlib.ExitStack() as stack:
        from raytab.engine.cluster.inspection import Inspection  # only now: Ray reads its environment on import
        from raytab.engine.cluster.nodes import alive_nodes, this_node

        general = []
        marker = None
        if request.store is not None:
            try:
                folder = replace(Folder.at(request.store), wait_seconds=_STORE_WAIT_SECONDS)
                folder.create()
                marker = stack.enter_context(marking_store(folder))
            except (InputError, RunError, OSError) as error:
                general.append(Check(subject="store", status="problem", message=f"The store cannot be used: {error}"))

        nodes = alive_nodes()
        versions = installed_versions()
        inspection = Inspection(unanswered="problem")
        for node in nodes:
            is_driver = node["NodeID"] == this_node()
            trains = bool(node["Resources"].get("CPU"))
            inspection.check_node(node, partial(_check_node, request, marker, versions, is_driver, trains))
            inspection.check_gpus(node, thorough=True)
        if not any(node["Resources"].get("CPU") for node in nodes):
            message = "No worker is up, so none was checked. Start one, for instance with min_workers: 1, and rerun."
            general.append(Check(subject="node", status="warning", message=message))
        return Diagnosis(checks=(*general, *inspection.results()))


def _check_node(
    request: Request, marker: StoreMarker | None, versions: dict[str, str], is_driver: bool, trains: bool
) -> list[Check]:
    checks = [check_versions(versions), *check_imports()]
    if marker:
        checks.append(marker.check(writing=True))
    checks += [check_table(path, digest, is_driver) for path, digest in request.tables.items()]
    if is_driver or trains:
        checks += map(check_generator, request.recipes)
    return checks
