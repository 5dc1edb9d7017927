"""Data, store and outputs on an S3-compatible server on loopback."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import raytab
from raytab import InputError
from raytab.cli.commands import app
from raytab.engine.cluster.runtime import ray_runtime
from raytab.support.folders import Folder
from tests.samples import OVERFITTED, patients

JOB = {
    "generator": OVERFITTED | {"steps": 200},
    "targets": {"count": 1, "rows": 40},
    "shadows": 0,
    "attacks": ["dcr", "residuals_known_members"],
    "resources": {"checkpoint_seconds": 0},
    "quality": False,
}


@pytest.fixture(scope="module")
def bucket():
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "for-tests")
        Folder.at("s3://audits?allow_bucket_creation=true").create()
        yield Folder.at("s3://audits")
    server.stop()


@pytest.mark.slow
def test_a_run_gives_the_same_result_as_on_a_disk_and_rebuilds_a_truncated_model(bucket, tmp_path):
    rows = patients(200)
    bucket.write("data/1.csv", rows[:100].to_csv(index=False).encode())
    bucket.write("data/2.csv", rows[100:].to_csv(index=False).encode())
    remote_job, store = JOB | {"data": {"path": "s3://audits/data/*.csv"}}, bucket / "out/store"
    with ray_runtime():  # only now, so that the workers inherit the server's address
        local = raytab.run(JOB, rows, out=tmp_path)
        raytab.run(remote_job, out="s3://audits/out")
        [model] = store.files("models")
        store.write(f"models/{model.base_name}", store.read(f"models/{model.base_name}")[:-1])
        assert "damaged" in CliRunner().invoke(app, ["store", "list", str(store)]).output
        assert raytab.run(remote_job, out="s3://audits/out").models_trained == 1
    pd.testing.assert_frame_equal(raytab.Result.load("s3://audits/out").scores, local.scores, check_exact=True)
    assert bucket.has("out/report.html") and not store.files("checkpoints") and not store.files("")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": "s3://audits/gone.csv"}, "no such file"),
        ({"out": "s3://no-such-bucket/out"}, "cannot write to s3://no-such-bucket"),
        ({"out": "s3://name:hunter2@audits/out"}, "^a URI is shown in logs"),
        ({"out": "s4://audits/out"}, "cannot use s4://"),
    ],
)
def test_a_bad_uri_is_refused(bucket, arguments, message):
    with pytest.raises(InputError, match=message):
        raytab.run(JOB, **{"data": patients(200)} | arguments)
