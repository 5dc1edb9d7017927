"""Real Ray clusters on this machine, as private as the embedded Ray: loopback only, with a token."""

import contextlib
import json
import os
import secrets
import socket
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from raytab.engine.cluster import janitor
from raytab.engine.cluster.runtime import scratch_folder

RAY_START = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", "--disable-usage-stats"]
RAY_START += ["--object-store-memory=300000000", "--dashboard-agent-listen-port=0"]
RAY_START += ["--min-worker-port=0", "--max-worker-port=0"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


@dataclass
class Cluster:
    scratch: Path
    port: int = field(default_factory=free_port)
    dashboard_port: int = field(default_factory=free_port)
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    started: list = field(default_factory=list)

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.dashboard_port}"

    @property
    def environment(self):
        """For nodes and clients alike. The janitor ends whatever carries its mark."""
        return os.environ | {
            "HOME": str(self.scratch),
            "PYTHONPATH": str(Path(__file__).parents[1]),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or `ray start` tells usage-stats.ray.io that statistics are off
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": self.token,
            "AWS_EC2_METADATA_DISABLED": "true",
            "SPT_NOENV": "1",
            janitor.MARK: str(self.scratch),
        }

    def start(self, command, ready, environment):
        log = self.scratch / f"node-{len(self.started)}.log"
        with log.open("w") as output:
            node = psutil.Popen(
                command,
                env=self.environment | environment,
                cwd=self.scratch,
                stdout=output,
                stderr=output,
            )
        self.started.append(node)
        wait_for(lambda: ready in log.read_text() or node.poll() is not None, "a node to start")
        assert node.poll() is None, log.read_text()
        return node

    def add_node(self, cpus=1, gpus=0, environment=None):
        # Its own, as on its own machine: each node unpacks a job's code over whatever is there.
        folder = f"{self.scratch}/n{len(self.started)}"
        command = [sys.executable, "-m", "tests.worker_node", self.address, str(cpus), str(gpus), folder]
        return self.start(command, "The node is up.", environment or {})

    def remove_node(self, node):
        """Without warning, as a spot machine goes."""
        for process in [node, *node.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()


@contextlib.contextmanager
def cluster(cpus, dashboard=False, options=lambda cluster: [], environment=None):
    with scratch_folder() as scratch:
        (scratch / "ray_bootstrap_config.yaml").write_text("{}")  # or the head asks which cloud it is on
        started = Cluster(scratch)
        quick_to_notice = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
        head = ["--head", f"--port={started.port}", f"--num-cpus={cpus}", f"--temp-dir={scratch}/ray"]
        head += [f"--include-dashboard={dashboard}", f"--dashboard-port={started.dashboard_port}"]
        head += [f"--ray-client-server-port={free_port()}", f"--system-config={json.dumps(quick_to_notice)}"]
        started.start([*RAY_START, *head, *options(started)], "--block", environment or {})
        yield started
    for node in started.started:
        node.wait()
