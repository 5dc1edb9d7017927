"""Data, store and outputs in object storage, through outages and under a role with few permissions."""

import hashlib
import math
import pickle
import secrets
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import raytab
from raytab import InputError, RunError
from raytab.cli.commands import app
from raytab.engine.cluster.runtime import ray_runtime
from raytab.engine.store import Store, entries
from raytab.generators import State
from raytab.support.folders import Folder
from raytab.support.storage import outages
from raytab.tables import TableOptions
from raytab.tables.io.files import read_frame, read_with_digests
from tests.engine import servers
from tests.heads import free_port
from tests.samples import OVERFITTED, patients

JOB = {
    "generator": OVERFITTED | {"steps": 200},
    "targets": {"count": 1, "rows": 40},
    "shadows": 0,
    "attacks": ["dcr", "residuals_known_members"],
    "resources": {"checkpoint_seconds": 0},
    "risks": [],
    "quality": False,
}
KEY = "0" * 32
# Google's client sleeps for a second or two after each failure.
SLOW_ON_GCS = pytest.mark.parametrize("server", ["s3", pytest.param("gs", marks=pytest.mark.slow)], indirect=True)
OLD, NEW = (State({"values": np.full((1, 1), number)}) for number in range(2))


@pytest.fixture(scope="module")
def running():
    with servers.S3().running() as s3, servers.Gcs().running() as gcs:
        yield {"s3": s3, "gs": gcs}


@pytest.fixture(autouse=True)
def fresh_process(running, monkeypatch):
    """It has heard from no server, pauses briefly, and has no credentials but the test's."""
    monkeypatch.setattr(outages, "_answered", set())
    monkeypatch.setattr(outages, "_given_up_at", {})
    monkeypatch.setattr(outages, "_FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(outages, "FIRST_ANSWER_SECONDS", 0.05)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{running['s3'].address}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "for-tests")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, "/dev/null")
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    for server in running.values():
        server.reset()


@pytest.fixture
def s3(running):
    return running["s3"]


def new_folder(server):
    path = f"audits/team/{secrets.token_hex(4)}"
    if isinstance(server, servers.S3):
        return Folder(f"s3://{path}", wait_seconds=20)
    return Folder(f"gs://anonymous@{path}?scheme=http&endpoint_override={server.address}&retry_limit_seconds=0.01", 20)


@pytest.fixture(params=["s3", "gs"])
def server(request, running):
    return running[request.param]


def read(folder):
    return read_frame(folder.location, "the table", TableOptions())


@pytest.mark.slow
def test_a_run_gives_the_same_result_as_on_a_disk_and_rebuilds_a_truncated_model(s3, tmp_path):
    bucket = Folder.at("s3://audits/team")
    rows = patients(200)
    bucket.write("data/1.csv", rows[:100].to_csv(index=False).encode())
    bucket.write("data/2.csv", rows[100:].to_csv(index=False).encode())
    remote_job, store = JOB | {"data": {"path": "s3://audits/team/data/*.csv"}}, bucket / "out/store"
    with ray_runtime():  # only now, so that the workers inherit the server's address
        local = raytab.run(JOB, rows, out=tmp_path)
        raytab.run(remote_job, out="s3://audits/team/out")
        [model] = store.files("models")
        store.write(f"models/{model.base_name}", store.read(f"models/{model.base_name}")[:-1])
        assert "damaged" in CliRunner().invoke(app, ["store", "list", str(store)]).output
        assert raytab.run(remote_job, out="s3://audits/team/out").models_trained == 1
    pd.testing.assert_frame_equal(raytab.Result.load("s3://audits/team/out").scores, local.scores, check_exact=True)
    assert bucket.has("out/report.html") and not store.files("checkpoints") and not store.files("")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": "s3://audits/team/gone.csv"}, "no such file"),
        ({"data": "s3://audits/others/rows.csv"}, "cannot read s3://audits/others/rows.csv: .*AccessDenied"),
        ({"out": "s3://no-such-bucket/team/out"}, "cannot read s3://no-such-bucket.*NoSuchBucket"),
        ({"out": "s3://name:hunter2@audits/out"}, "^a URI is shown in logs"),
        ({"out": "s3://audits/out?regoin=x"}, "no option 'regoin'"),
        ({"out": "s4://audits/out"}, "cannot use s4://"),
    ],
)
def test_a_bad_uri_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        raytab.run(JOB, **{"data": patients(200)} | arguments)


def test_the_documented_permissions_are_enough_and_each_is_checked_at_the_start(server):
    server.hides_missing_keys = True
    store = Store(new_folder(server))
    store.folder.create()
    assert not store.folder.files("") and not store.folder.has("samples/x") and store.get("samples", KEY) is None
    store.put("samples", KEY, OLD)
    assert [(entry.content, round(entry.age_days, 2)) for entry in entries(store)] == [("1 rows", 0)]
    for _ in range(2):
        store.discard("samples", KEY)
    assert not list(entries(store))
    for permission in ("PUT", "GET", "LIST", "DELETE"):
        server.denied = {permission}
        with pytest.raises(InputError, match=r"AccessDenied|PERMISSION_DENIED"):
            store.folder.create()


def test_a_file_that_may_not_be_read_is_not_taken_for_absent(server):
    store = Store(new_folder(server))
    store.put("samples", KEY, OLD)
    server.denied = {"GET"}
    with pytest.raises(InputError, match="cannot read"):
        store.get("samples", KEY)


def test_a_missing_bucket_is_not_taken_for_an_empty_one(server):
    with pytest.raises(InputError, match="bucket does not exist"):
        Store.at(new_folder(server).location.replace("audits", "mistyped")).get("samples", KEY)


def test_wrong_and_missing_credentials_are_named_without_a_second_attempt(s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "mistyped")
    with pytest.raises(InputError, match="InvalidAccessKeyId"):
        new_folder(s3).create()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(InputError, match="has no AWS credentials"):
        new_folder(s3).create()
    assert len(s3.requests) == 2


def test_a_uris_options_choose_the_server_and_can_create_the_bucket(s3, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    s3.prefix = ""
    query = f"endpoint_override={s3.address}&scheme=http&region=eu-west-1&allow_bucket_creation=true"
    (Folder.at(f"s3://fresh/a%20b?{query}") / "c").write("d", b"content")
    assert s3.administrator.get("/fresh/a b/c/d").status_code != 404
    assert "/eu-west-1/s3/" in s3.requests[-1].headers["Authorization"]


@SLOW_ON_GCS
def test_a_mistyped_endpoint_gets_only_a_short_wait(server):
    mistyped = f"127.0.0.1:{free_port()}"
    location = new_folder(server).location.replace(server.address, mistyped)
    if location.startswith("s3"):
        location += f"?endpoint_override=http://{mistyped}"
    with pytest.raises(InputError, match=r"no server answers .* Check the endpoint"):
        Folder(location, wait_seconds=math.inf).create()


@pytest.mark.parametrize("how", ["503", "429", "404", "silent", "cut"])
def test_every_request_to_s3_waits_out_an_outage_and_says_why(s3, how, caplog):
    store = Store(new_folder(s3))
    store.put("samples", KEY, OLD)

    def through_an_outage(call):
        s3.fail(3, how)
        result = call()
        s3.fail(0)
        return result

    through_an_outage(store.folder.create)
    through_an_outage(lambda: store.put("samples", KEY, NEW))
    assert through_an_outage(lambda: store.get("samples", KEY)).arrays["values"] == 1
    assert through_an_outage(lambda: store.folder.has(f"samples/{KEY}"))
    assert len(through_an_outage(lambda: store.folder.files("samples"))) == 1
    through_an_outage(lambda: store.discard("samples", KEY))
    assert through_an_outage(lambda: store.get("samples", KEY)) is None
    said = [record.getMessage() for record in caplog.records if record.name == "raytab"]
    assert said[0].startswith(f"Cannot write to {store.folder} now (") and said[0].endswith("Waiting up to 20 s.")
    assert said[1].startswith(f"{store.folder} is back") and said[-1].startswith(f"{store.folder} is back")


@SLOW_ON_GCS
def test_an_outage_that_outlasts_the_wait_never_reads_as_absent_or_damaged(server):
    store = Store(replace(new_folder(server), wait_seconds=0.01))
    store.put("samples", KEY, OLD)
    server.fail(math.inf)
    for call in (
        lambda: store.get("samples", KEY),
        lambda: store.folder.has(f"samples/{KEY}"),
        lambda: list(entries(store)),
        lambda: raytab.Result.load(store.folder.location),  # this has the full wait, which has been given up
    ):
        with pytest.raises(RunError, match=r"unavailable for .* Run the same command"):
            call()


def test_a_worker_that_starts_in_an_outage_waits_because_the_driver_has_had_an_answer(s3):
    folder = new_folder(s3)
    folder.write("marker", b"")
    sent = pickle.dumps(folder)
    assert b"for-tests" not in sent
    outages._answered.clear()
    s3.fail(8, "silent")  # the pauses add up to more than the wait for a first answer
    assert pickle.loads(sent).has("marker")


def test_after_a_wait_runs_out_the_next_requests_do_not_wait_in_turn(s3):
    folder = new_folder(s3)
    s3.fail(math.inf)
    with pytest.raises(RunError):
        replace(folder, wait_seconds=0.05).has("marker")
    s3.fail(1)
    with pytest.raises(RunError):
        folder.has("marker")
    assert not folder.has("marker")
    s3.fail(1)
    assert not folder.has("marker")  # a new outage gets a new wait


def test_a_large_model_is_one_request_so_an_outage_leaves_no_upload(s3):
    folder, content = new_folder(s3), secrets.token_bytes(11 * 2**20)
    s3.fail(1, when=lambda request: request.method == "PUT")
    folder.write("model", content)
    assert [request.method for request in s3.requests] == ["PUT", "PUT"] and not s3.unfinished_uploads()
    assert folder.read("model") == content


@pytest.mark.parametrize("how", ["503", "silent", "403"])
def test_a_checkpoint_and_a_marker_get_one_attempt_and_raise_nothing(s3, how, caplog):
    store = Store(new_folder(s3))
    assert store.try_put("checkpoints", KEY, OLD)
    s3.fail(2, how)
    assert not store.try_put("checkpoints", KEY, NEW)
    store.folder.try_discard(f"checkpoints/{KEY}")
    assert len(s3.requests) == 3 and f"Going on without checkpoints/{KEY}" in caplog.text
    assert store.get("checkpoints", KEY).arrays["values"] == 0
    store.folder.try_discard(f"checkpoints/{KEY}")
    assert store.get("checkpoints", KEY) is None


def two_sites(server):
    folder, rows = new_folder(server), pd.DataFrame({"age": [30, 40], "weight": [60, 70]})
    for site in "ab":
        folder.write(f"site={site}/1.csv", rows.to_csv(index=False).encode())
        folder.write(f"parquet/site={site}/1.parquet", rows.to_parquet())
    return folder


def test_globs_and_folders_find_their_files_though_no_object_marks_a_folder(server):
    folder = two_sites(server)
    rows = {"site=a/1.csv": 2, "*/*.csv": 4, "**/*.csv": 4, "site=[b]/*": 2, "parquet": 4, "parquet/**": 4}
    assert {pattern: len(read(folder / pattern)) for pattern in rows} == rows
    assert list(read(folder / "parquet/*/*.parquet")["site"]) == list("aabb")


@pytest.mark.parametrize(("pattern", "name"), [("*/*.csv", "site=a/1.csv"), ("parquet", "parquet/site=a/1.parquet")])
def test_a_remote_files_digest_is_of_its_stored_bytes(s3, pattern, name):
    folder = two_sites(s3)
    _, digests = read_with_digests(str(folder / pattern), "table", TableOptions())
    assert [digest.sha256 for digest in digests] == [hashlib.sha256(folder.read(name)).hexdigest()] * 2


def test_a_request_to_gcs_waits_out_an_outage(running):
    folder = new_folder(running["gs"])
    running["gs"].fail(1)
    folder.write("model", b"content")
    assert folder.read("model") == b"content" and not running["gs"].failures_left


@SLOW_ON_GCS
@pytest.mark.parametrize("pattern", ["*/*.csv", "parquet"])
def test_an_outage_while_a_table_is_read_drops_no_rows(server, pattern):
    folder = two_sites(server)
    server.fail(2, when=lambda request: "site=b" in request.args.get("prefix", ""))
    assert len(read(folder / pattern)) == 4 and not server.failures_left
    server.fail(2, when=lambda request: "site=b" in request.path)
    assert len(read(folder / pattern)) == 4 and not server.failures_left


def test_a_table_is_not_called_damaged_when_the_wait_runs_out(s3, monkeypatch):
    monkeypatch.setattr(outages, "WAIT_SECONDS", 0.01)
    folder = new_folder(s3)
    folder.write("site=a/1.parquet", patients(5).to_parquet())
    s3.fail(math.inf, when=lambda request: request.path.endswith(".parquet"))
    with pytest.raises(RunError, match="unavailable"):
        read(folder)
