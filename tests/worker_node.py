"""A worker node, started as Ray's `cluster_utils` does it. `ray start` makes none while Ray is kept to loopback."""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    address, cpus, gpus, folder = sys.argv[1:]
    ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": 0, "dashboard_port": None}
    size = {"num_cpus": int(cpus), "num_gpus": int(gpus), "object_store_memory": 300_000_000}
    node = Node(RayParams(gcs_address=address, temp_dir=folder, **size, **ports), head=False)
    print("The node is up.", flush=True)
    signal.pause()
