"""cluster/slurm.sh under a real Slurm, on nodes that share only an S3 server. Run it with `make test-cluster`."""

import pandas as pd
import pytest
import yaml

from tests.heads import wait_for
from tests.hosts.job import JOB, TEAM, undisturbed_scores
from tests.hosts.slurm import Slurm

pytestmark = pytest.mark.hosts


@pytest.fixture(scope="module")
def slurm(s3):
    slurm = Slurm()
    for node in slurm.nodes:
        (node.disk / "job.yaml").write_text(yaml.safe_dump(JOB))
    return slurm


def left_by_jobs(node):
    """The temporary folders and the processes of Ray and raytab."""
    folders = [path.name for path in node.disk.glob("ray*")]
    return folders + [command for command in node.commands() if "ray" in command.lower() and "boot" not in command]


def test_a_run_under_slurm_has_the_same_scores_and_leaves_nothing(slurm, laptop):
    assert slurm.wait(slurm.submit("run", "job.yaml", f"--out={TEAM}/slurm")) == "COMPLETED"
    laptop.run("python", "-c", f"import raytab; raytab.Result.load('{TEAM}/slurm').save('slurm')")
    scores = pd.read_parquet(laptop.disk / "slurm/scores.parquet")
    pd.testing.assert_frame_equal(scores, undisturbed_scores(laptop), check_exact=True)
    assert [left_by_jobs(node) for node in slurm.nodes] == [[], []]


@pytest.mark.parametrize("how", [[], ["--signal=KILL"]], ids=["scancel", "SIGKILL"])
def test_a_cancelled_job_keeps_to_its_share_of_each_node_and_leaves_no_rows(slurm, how):
    generator = {"name": "command", "command": ["sh", "-c", "sleep 600", "{train}", "{out}"]}
    stuck = {"data": JOB["data"], "generator": generator, "targets": {"count": 2, "rows": 300}, "shadows": 0}
    for node in slurm.nodes:
        (node.disk / "stuck.yaml").write_text(yaml.safe_dump(stuck | {"attacks": ["dcr"]}))
    job = slurm.submit("run", "stuck.yaml", f"--out={TEAM}/stuck")

    def rows_on_each_node():
        assert slurm.state(job) in ("PENDING", "RUNNING")
        return all(list(node.disk.glob("ray*/**/train.csv")) for node in slurm.nodes)

    wait_for(rows_on_each_node, "private rows in each node's scratch", 600)
    raylets = [command for node in slurm.nodes for command in node.commands() if "raylet/raylet " in command]
    slurm.login.run("scancel", *how, job)
    assert slurm.wait(job) == "CANCELLED"
    assert [left_by_jobs(node) for node in slurm.nodes] == [[], []]
    assert len(raylets) == 2
    for raylet in raylets:  # of 8 CPUs and 64,000 MiB
        assert f"--object_store_memory={900 * 2**20} " in raylet
        assert ",CPU,1," in raylet and f",memory,{2100 * 2**20}," in raylet
