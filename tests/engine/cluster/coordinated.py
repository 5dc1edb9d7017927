"""Running plain functions as build tasks on a real coordinator."""

import ray

from raytab.engine.cluster.nodes import Reservation
from raytab.engine.cluster.trainers import Coordinator
from tests.heads import wait_for

NOTHING = Reservation(cpus=0)


def failures_of(tasks, reservation=NOTHING, gpu_share=None, max_trainers=1):
    """Run the tasks to their end, and return the reason for each failure."""
    coordinator = Coordinator.remote(reservation, gpu_share, max_trainers, idle_seconds=0.2)
    ray.get(coordinator.submit.remote(tasks))
    keys = [task.key for task in tasks]
    wait_for(lambda: not ray.get(coordinator.status.remote(keys))[2], "the tasks", 180)
    return ray.get(coordinator.status.remote(keys))[1]
