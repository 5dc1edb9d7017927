"""A real S3 server, on which the hosts' key may use only s3://lab/team/."""

import json

from tests.heads import wait_for

_ACTIONS = {"admin": ["Admin"], "team": [f"{action}:lab/team/*" for action in ("Read", "Write", "List")]}


class Seaweed:
    def __init__(self, host):
        self.host = host
        identities = [
            {"name": name, "credentials": [{"accessKey": name, "secretKey": "for-tests"}], "actions": actions}
            for name, actions in _ACTIONS.items()
        ]
        (host.disk / "s3.json").write_text(json.dumps({"identities": identities}))
        (host.disk / "data").mkdir()
        self.start()
        wait_for(lambda: self.as_admin("create_bucket(Bucket='lab')", status=None), "the S3 server")

    def start(self):
        options = ["-master.telemetry=false", "-master.electionTimeout=1s", "-master.volumeSizeLimitMB=64"]
        options += ["-volume.max=50", "-dir=/tmp/data", f"-ip={self.host.address}", "-s3", "-s3.config=/tmp/s3.json"]
        # The server makes an administrator of whichever key is in its environment.
        self.process = self.host.start("weed.out", "weed", "server", *options, AWS_ACCESS_KEY_ID="admin")

    def kill(self):
        [server] = self.process.children()
        server.kill()
        self.process.wait()

    def as_admin(self, call, status=0):
        """Return what a call of boto3's client gives, as text."""
        program = f"import boto3; print(boto3.client('s3').{call})"
        return self.host.run("env", "AWS_ACCESS_KEY_ID=admin", "python", "-c", program, status=status)
