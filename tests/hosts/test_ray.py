"""A Ray cluster whose hosts share only an S3 server. Run it with `make test-cluster`."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from tests.heads import wait_for
from tests.hosts.job import TEAM, undisturbed_scores
from tests.hosts.network import ADDRESSES, Host

pytestmark = pytest.mark.hosts
OUTAGE_SECONDS = 60
HEAD = f"{ADDRESSES['head']}:6379"
DASHBOARD = f"--address=http://{ADDRESSES['head']}:8265"


def start_node(name, *options, **environment):
    host = Host(name)
    command = ["ray", "start", "--block", f"--node-ip-address={host.address}", "--object-store-memory=200000000"]

    def starts():
        node = host.start("ray.log", *command, *options, SIGNALS="/tmp", **environment)
        log = host.disk / "ray.log"
        wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None, f"Ray on {name}", 300)
        return node.poll() is None

    assert any(starts() for _ in range(3))  # on a busy machine, Ray can miss its own deadline for starting
    return host


def add_worker(name, **environment):
    return start_node(name, f"--address={HEAD}", "--num-cpus=1", **environment)


@pytest.fixture(scope="module")
def head(s3):
    quick_to_notice = {"health_check_period_ms": 1000, "health_check_timeout_ms": 3000}
    options = ["--head", "--num-cpus=0", f"--dashboard-host={ADDRESSES['head']}"]
    head = start_node("head", *options, f"--system-config={json.dumps(quick_to_notice)}")
    yield head
    for name in ("head", "worker1", "worker2", "worker3"):
        if name in Host.started:
            Host.started[name].lose()


@pytest.fixture(scope="module")
def first(head):
    return add_worker("worker1", STALL_IN="training")


def test_the_server_holds_the_hosts_to_their_prefix(laptop):
    run = ["python", "-m", "raytab", "run", "job.yaml", "--out=s3://lab/others"]
    assert laptop.start("denied.log", *run).wait(300) == 2
    assert re.search(r"s3://lab/others: \w+ got AccessDenied", (laptop.disk / "denied.log").read_text())


def test_the_doctor_passes_a_bucket_and_names_a_worker_that_does_not_share_a_folder(laptop, head, first):
    doctor = ["python", "-m", "raytab", "doctor", "job.yaml", DASHBOARD]

    def findings(store, status):
        """Return the text under each node's heading, by address."""
        sections = laptop.run(*doctor, f"--store={store}", status=status).split("Node ")[1:]
        print(*sections, sep="\n")
        return {section.split()[0]: section for section in sections}

    healthy = findings(f"{TEAM}/store", status=0)
    assert all(f"{TEAM}/store is shared" in healthy[host.address] for host in (head, first))
    apart = findings("/tmp/store", status=1)
    assert "does not see the store" in apart[first.address] and "does not see" not in apart[head.address]


def test_a_submitted_job_loses_two_workers_and_its_store_and_no_score_changes(s3, laptop, first):
    submit = ["python", "-m", "raytab", "submit", "job.yaml", DASHBOARD, f"--out={TEAM}/disturbed", "--wait"]
    job = laptop.start("submit.log", *submit)

    def wait_for_signal(host, name):
        wait_for(lambda: (host.disk / name).exists() or job.poll() is not None, f"'{name}' on {host.name}", 600)
        assert job.poll() is None

    wait_for_signal(first, "training")
    first.lose()

    second = add_worker("worker2", PAUSE="1", STALL_IN="features")
    wait_for_signal(second, "paused")
    s3.kill()
    (second.disk / "go").touch()
    with ThreadPoolExecutor() as background:
        expected = background.submit(undisturbed_scores, laptop)  # it needs no S3, and the cores are free
        time.sleep(OUTAGE_SECONDS)
        trained_in_the_outage = (second.disk / "trained").exists()
        s3.start()

    wait_for_signal(second, "features")
    second.lose()
    third = add_worker("worker3")
    assert job.wait(900) == 0

    log = (laptop.disk / "submit.log").read_text()
    laptop.run("python", "-m", "raytab", "job", "fetch", json.loads(log.splitlines()[-1])["id"], DASHBOARD, "--out=got")
    scores = pd.read_parquet(laptop.disk / "got/scores.parquet")
    pd.testing.assert_frame_equal(scores, expected.result(), check_exact=True)
    assert (second.disk / "resumed at 100").exists()
    seeds = (second.disk / "trained").read_text().split()
    assert len(seeds) == len(set(seeds)) == 3 and not (third.disk / "trained").exists()  # each was trained once
    assert "UploadId" not in s3.as_admin("list_multipart_uploads(Bucket='lab')")
    assert "Could not connect to the endpoint" in log and "Waiting up to" in log
    assert trained_in_the_outage
