"""What a cluster's head runs for a submitted job, in the staged folder."""

import json
import os
import sys
from pathlib import Path

from raytab.cli import main, reporting_errors
from raytab.engine.jobs.visible_paths import ORDER
from raytab.support.folders import Folder, discard_result
from raytab.workflows.submit.handle import copy_result, own_folder


def drive() -> None:
    order = json.loads(Path(ORDER).read_bytes())
    out = Folder.at(order["out"])
    out.create()
    discard_result(out)
    places = [f"--out={own_folder(out, order['id'])}", f"--store={order['store'] or out / 'store'}"]
    try:
        main([order["command"], "job.yaml", *places, f"--address={os.environ['RAY_ADDRESS']}"])
    except SystemExit as end:
        copy_result(out, order["id"], out)
        sys.exit(end.code)


if __name__ == "__main__":
    with reporting_errors():
        drive()
