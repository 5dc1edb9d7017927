"""Hosts on one bridge with no route out. Each has its own address, name and processes, and works in its own /tmp."""

import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import psutil

ROOT = Path(__file__).parents[2]
DISKS = Path("/run/disks")  # hidden from the hosts
NAMES = ("s3", "laptop", "head", "worker1", "worker2", "worker3", "login", "slurm1", "slurm2")
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate(NAMES, start=2)}
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "PYTHONPATH": str(ROOT),
    "HOME": "/tmp/home",
    "LANG": "C.UTF-8",
    "COLUMNS": "1000",
    "OMP_NUM_THREADS": "1",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": f"http://{ADDRESSES['s3']}:8333",
    "AWS_ACCESS_KEY_ID": "team",
    "AWS_SECRET_ACCESS_KEY": "for-tests",
}
# The first process of a host. Its arguments are the host's name, its disk, and the folders of installed programs.
_BOOT = f"""
hostname "$1"
disk=$2
shift 2
for folder; do
  if [[ $folder == /tmp/* ]]; then
    mkdir -p "$disk/${{folder#/tmp/}}"
    mount --bind --read-only "$folder" "$disk/${{folder#/tmp/}}"
  fi
done
mount --rbind "$disk" /tmp
mount -t tmpfs none {DISKS}
mount -t tmpfs none /dev/shm
echo up
while true; do sleep 1000 & wait; done  # the shell also reaps orphans
"""


def shell(command):
    subprocess.run(command, shell=True, check=True)


def build_network():
    if os.getpid() != 1 or subprocess.check_output(["ip", "route", "show", "table", "all"]):
        raise RuntimeError("these tests need the private network that `make test-cluster` gives them")
    shell(f"mount -t tmpfs none /run && mkdir {DISKS}")
    Path("/run/hosts").write_text(
        "".join(f"{ip} {name}\n" for name, ip in (ADDRESSES | {"localhost": "127.0.0.1"}).items())
    )
    shell("mount --bind /run/hosts /etc/hosts && ip link add bridge0 type bridge && ip link set bridge0 up")


class Host:
    started: ClassVar = {}  # by name

    def __init__(self, name):
        self.name, self.address, self.disk = name, ADDRESSES[name], DISKS / name
        (self.disk / "home").mkdir(parents=True)
        # With this file in its home, a head does not ask the cloud metadata addresses where it is.
        (self.disk / "home/ray_bootstrap_config.yaml").write_text("{}")
        installed = [ROOT, sys.prefix, sys.base_prefix, Path(shutil.which("weed")).parent]
        isolated = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
        boot = ["bash", "-ec", _BOOT, "boot", name, self.disk, *installed]
        self.parent = psutil.Popen([*isolated, *boot], stdout=subprocess.PIPE, text=True)
        assert self.parent.stdout.readline() == "up\n"
        [self.first] = self.parent.children()
        Host.started[name] = self
        shell(f"ip link add to-{name} master bridge0 up type veth peer name eth0 netns {self.first.pid}")
        self.run("sh", "-ec", f"ip address add {self.address}/24 dev eth0; ip link set eth0 up; ip link set lo up")

    def _entering(self, command):
        namespaces = ["--net", "--mount", "--uts", "--pid"]
        return ["nsenter", f"--target={self.first.pid}", *namespaces, "env", "--chdir=/tmp", *map(str, command)]

    def run(self, *command, status=0):
        """Return what the command prints to standard output. With `status=None`, it may fail."""
        done = subprocess.run(self._entering(command), env=ENVIRONMENT, capture_output=True, text=True, timeout=600)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout

    def start(self, log, *command, **environment):
        """Start a command that writes to the file `log` on this host's disk."""
        with (self.disk / log).open("w") as output:
            return psutil.Popen(self._entering(command), env=ENVIRONMENT | environment, stdout=output, stderr=output)

    def commands(self):
        """Return the command line of each process."""
        return self.run("ps", "-e", "-ww", "-o", "args=").splitlines()

    def lose(self):
        """Cut the link first, so that no other host is told that a connection has closed."""
        if self.parent.poll() is None:
            shell(f"ip link set to-{self.name} nomaster")
            self.first.kill()
            self.parent.wait()


def ends_of_logs():
    """Return the name and the last lines of each log of Ray or raytab. The other servers write to `*.out`."""
    logs = sorted(DISKS.glob("*/*.log"))
    return [(str(log), "\n".join(log.read_text(errors="replace").splitlines()[-40:])) for log in logs]
