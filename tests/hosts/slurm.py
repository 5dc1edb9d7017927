"""A real Slurm, with a controller on a login host and two nodes that share no disk."""

from pathlib import Path

from tests.heads import wait_for
from tests.hosts.network import ENVIRONMENT, ROOT, Host

_CONFIGURATION = """
ClusterName=tests
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=/run/slurm/munge
StateSaveLocation=/tmp/slurm-state
SlurmdSpoolDir=/tmp/slurm-spool
SlurmctldPidFile=/tmp/slurmctld.pid
SlurmdPidFile=/tmp/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
NodeName=slurm[1-2] CPUs=8 RealMemory=64000
PartitionName=all Nodes=ALL Default=YES
"""


class Slurm:
    def __init__(self):
        Path("/run/slurm").mkdir()
        Path("/run/slurm/slurm.conf").write_text(_CONFIGURATION)
        ENVIRONMENT["SLURM_CONF"] = "/run/slurm/slurm.conf"
        self.login, *self.nodes = map(Host, ("login", "slurm1", "slurm2"))
        self.login.run("mungekey", "--keyfile=/tmp/munge.key")
        files = [f"--{name}-file=/tmp/munge.{name}" for name in ("key", "pid", "seed")]
        self.login.start("munge.out", "munged", "--foreground", "--force", "--socket=/run/slurm/munge", *files)
        wait_for(Path("/run/slurm/munge").exists, "munge")
        self.login.start("slurmctld.out", "slurmctld", "-D")
        for node in self.nodes:
            node.start("slurmd.out", "slurmd", "-D")
        wait_for(lambda: self.login.run("sinfo", "--noheader", "--format=%D %T", status=None) == "2 idle\n", "Slurm")

    def submit(self, *arguments):
        """Submit cluster/slurm.sh for a small share of both nodes, and return the job's ID."""
        share = ["--gpus-per-node=0", "--cpus-per-task=1", "--mem=3000M"]
        script = ROOT / "cluster/slurm.sh"
        return self.login.run("sbatch", "--parsable", "--output=job.log", *share, script, *arguments).strip()

    def state(self, job):
        return self.login.run("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%T").strip()

    def wait(self, job):
        """Return the state in which a job ends."""
        wait_for(lambda: self.state(job) not in ("PENDING", "RUNNING", "COMPLETING"), "the job to end", 900)
        return self.state(job)
