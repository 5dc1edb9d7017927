"""Jobs across hosts that share only an S3 server: under Ray's own cluster, and under Slurm. Run `make test-cluster`."""

import json
import time

import pandas as pd
import pytest
import yaml

from tests.heads import wait_for
from tests.hosts.network import ADDRESSES, Host, build_network, print_logs
from tests.hosts.seaweed import Seaweed
from tests.hosts.slurm import Slurm
from tests.samples import OVERFITTED, patients

pytestmark = pytest.mark.hosts
OUTAGE_SECONDS = 60
TEAM = "s3://lab/team"
HEAD = f"{ADDRESSES['head']}:6379"
DASHBOARD = f"--address=http://{ADDRESSES['head']}:8265"
JOB = {
    "data": {"path": f"{TEAM}/rows.csv"},
    "generator": OVERFITTED | {"name": "tests.hosts.pausing:Pausing", "steps": 400},
    "targets": {"count": 1, "rows": 300},
    "shadows": 2,
    "attacks": ["dcr", "tf_white_box"],
    "attack_settings": {"tf_white_box": {"noises": 10, "classifier": {"steps": 20}}},
    "resources": {"checkpoint_seconds": 0},
    "quality": False,
}


@pytest.fixture(scope="module")
def s3():
    build_network()
    s3 = Seaweed(Host("s3"))
    patients(1500).to_csv(s3.host.disk / "rows.csv", index=False)
    s3.as_admin("upload_file('rows.csv', 'lab', 'team/rows.csv')")
    return s3


@pytest.fixture(autouse=True)
def logs_of_a_failure():
    yield
    print_logs()


@pytest.fixture(scope="module")
def laptop(s3):
    laptop = Host("laptop")
    (laptop.disk / "job.yaml").write_text(yaml.safe_dump(JOB))
    return laptop


def undisturbed_scores(laptop):
    """From the same job on one machine, with a store on its disk. It is run once."""
    scores = laptop.disk / "calm/scores.parquet"
    if not scores.exists():
        patients(1500).to_csv(laptop.disk / "rows.csv", index=False)
        laptop.run("python", "-m", "raytab", "run", "job.yaml", "--set=data.path=rows.csv", "--out=calm")
    return pd.read_parquet(scores)


def start_node(name, *options, **environment):
    host = Host(name)
    common = ["--block", f"--node-ip-address={host.address}", "--object-store-memory=200000000"]
    host.start("ray.log", "ray", "start", *common, *options, SIGNALS="/tmp", **environment)
    host.wait_for_line("ray.log", "--block")
    return host


def add_worker(name, **environment):
    return start_node(name, f"--address={HEAD}", "--num-cpus=1", **environment)


@pytest.fixture(scope="module")
def head(s3):
    quick_to_notice = {"health_check_period_ms": 1000, "health_check_timeout_ms": 3000}
    options = ["--head", "--num-cpus=0", f"--dashboard-host={ADDRESSES['head']}"]
    head = start_node("head", *options, f"--system-config={json.dumps(quick_to_notice)}")
    yield head
    head.lose()


def test_a_submitted_job_loses_two_workers_and_its_store_and_no_score_changes(s3, laptop, head):
    submit = ["python", "-m", "raytab", "submit", "job.yaml", DASHBOARD, f"--out={TEAM}/disturbed", "--wait"]
    job = laptop.start("submit.log", *submit)

    def wait_for_signal(host, name):
        wait_for(lambda: (host.disk / name).exists() or job.poll() is not None, f"'{name}' on {host.name}", 300)
        assert job.poll() is None

    first = add_worker("worker1", STALL_IN="training")
    wait_for_signal(first, "training")
    first.lose()

    second = add_worker("worker2", PAUSE="1", STALL_IN="features")
    wait_for_signal(second, "paused")
    s3.kill()
    outage_ends = time.monotonic() + OUTAGE_SECONDS
    (second.disk / "go").touch()
    expected = undisturbed_scores(laptop)  # it needs no S3, and the cores are free
    time.sleep(max(outage_ends - time.monotonic(), 0))
    trained_in_the_outage = (second.disk / "trained").exists()
    s3.start()

    wait_for_signal(second, "features")
    second.lose()
    third = add_worker("worker3")
    assert job.wait(400) == 0

    log = (laptop.disk / "submit.log").read_text()
    laptop.run("python", "-m", "raytab", "job", "fetch", json.loads(log.splitlines()[-1])["id"], DASHBOARD, "--out=got")
    pd.testing.assert_frame_equal(pd.read_parquet(laptop.disk / "got/scores.parquet"), expected, check_exact=True)
    assert (second.disk / "resumed at 100").exists()
    seeds = (second.disk / "trained").read_text().split()
    assert len(seeds) == len(set(seeds)) == 3 and not (third.disk / "trained").exists()  # each was trained once
    assert "UploadId" not in s3.as_admin("list_multipart_uploads(Bucket='lab')")
    assert "Could not connect to the endpoint" in log and "Waiting up to" in log
    assert trained_in_the_outage


def test_the_server_holds_the_hosts_to_their_prefix(laptop):
    audit = ["python", "-m", "raytab", "run", "job.yaml", "--out=s3://lab/others"]
    assert laptop.start("denied.log", *audit).wait(60) == 2
    assert "AccessDenied" in (laptop.disk / "denied.log").read_text()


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

    wait_for(rows_on_each_node, "private rows in each node's scratch")
    raylets = [command for node in slurm.nodes for command in node.commands() if "raylet/raylet " in command]
    slurm.login.run("scancel", *how, job)
    assert slurm.wait(job) == "CANCELLED"
    assert [left_by_jobs(node) for node in slurm.nodes] == [[], []]
    assert len(raylets) == 2
    for raylet in raylets:  # of 8 CPUs and 64,000 MiB
        assert f"--object_store_memory={900 * 2**20} " in raylet
        assert ",CPU,1," in raylet and f",memory,{2100 * 2**20}," in raylet
