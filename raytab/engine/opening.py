"""Opening the store and the lab that a job needs."""

import contextlib
import tempfile
from collections.abc import Iterator

import torch

from raytab.engine.checks.store import marking_store
from raytab.engine.cluster.runtime import is_connected, ray_runtime
from raytab.engine.lab import BaseLab, LocalLab, Progress
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.support.folders import Location


@contextlib.contextmanager
def open_store(location: Location | None) -> Iterator[Store]:
    """Yield the store at `location`. With None, yield a private one that is removed afterwards."""
    if location is not None:
        yield Store.at(location)
        return
    with tempfile.TemporaryDirectory(prefix="raytab-store-") as folder:
        yield Store.at(folder)


@contextlib.contextmanager
def open_lab(
    store: Store, resources: Resources, progress: Progress, address: str | None, trains: bool, small: bool = False
) -> Iterator[BaseLab]:
    """Yield a lab on Ray if the job `trains` models or names a cluster by `address`, and otherwise a local one.

    A `small` job trains in this process too, unless the process is already connected to Ray.
    """
    if not (trains or address):
        yield LocalLab(store, resources, progress)
        return
    store.folder.create()
    if small and not (address or is_connected()):
        with _torch_threads(resources.cpus_per_model):  # as on Ray, since other threads would round differently
            yield LocalLab(store, resources, progress)
        return
    progress("Starting Ray", 0, 1)
    with ray_runtime(address) as can_grow:
        from raytab.engine.cluster.lab import ClusterLab  # only now: Ray reads its environment on import
        from raytab.engine.cluster.relay import logging_relayed_warnings

        with marking_store(store.folder) as marker:
            lab = ClusterLab(store, resources, progress, marker, can_grow)
            progress("Starting Ray", 1, 1)
            with logging_relayed_warnings(lab.coordinator):
                yield lab


@contextlib.contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
