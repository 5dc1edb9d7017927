"""The entry point of a submitted job. The cluster's head runs it in the folder that `raytab submit` uploaded."""

import json
import os
import sys
from pathlib import Path

from raytab.cli import main, reporting_errors
from raytab.engine.jobs.visible_paths import MANIFEST
from raytab.support.folders import Folder, discard_result
from raytab.workflows.submit.handle import copy_result, own_folder


def drive() -> None:
    """Run the staged job as an ordinary command, then copy its result from its own folder up to `--out`."""
    manifest = json.loads(Path(MANIFEST).read_bytes())
    out = Folder.at(manifest["out"])
    out.create()
    discard_result(out)
    arguments = [
        manifest["command"],
        "job.yaml",
        f"--out={own_folder(out, manifest['id'])}",
        f"--store={manifest['store'] or out / 'store'}",
        f"--address={os.environ['RAY_ADDRESS']}",
    ]
    try:
        main(arguments)
    except SystemExit as end:
        copy_result(out, manifest["id"], out)
        sys.exit(end.code)


if __name__ == "__main__":
    with reporting_errors():
        drive()
