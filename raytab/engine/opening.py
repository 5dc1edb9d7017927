"""Opening the store and the lab that a job needs."""

import contextlib
import tempfile
from collections.abc import Iterator

from raytab.engine.cluster.runtime import ray_runtime
from raytab.engine.lab import BaseLab, LocalLab, Progress
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.support.folders import Location


@contextlib.contextmanager
def open_store(location: Location | None) -> Iterator[Store]:
    """With no location, a private one that is removed afterwards."""
    if location is not None:
        yield Store.at(location)
        return
    with tempfile.TemporaryDirectory(prefix="raytab-store-") as folder:
        yield Store.at(folder)


@contextlib.contextmanager
def open_lab(
    store: Store, resources: Resources, progress: Progress, address: str | None, trains: bool
) -> Iterator[BaseLab]:
    """Ray starts only if there are models to work with, or a cluster to join."""
    if not (trains or address):
        yield LocalLab(store, resources, progress)
        return
    progress("Starting Ray", 0, 1)
    store.folder.create()
    with ray_runtime(address) as can_grow:
        from raytab.engine.cluster.lab import ClusterLab  # only now: Ray reads its environment on import
        from raytab.engine.cluster.nodes import lit_beacon

        with lit_beacon(store.folder) as beacon:
            lab = ClusterLab(store, resources, progress, beacon, can_grow)
            progress("Starting Ray", 1, 1)
            yield lab
