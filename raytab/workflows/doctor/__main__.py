"""The job through which a cluster is checked from outside. The head runs it in the folder that `doctor` staged."""

import os
from pathlib import Path

from raytab.engine.jobs.visible_paths import ANSWER_PREFIX
from raytab.workflows.doctor.examine import REQUEST_FILE, Request, examine

if __name__ == "__main__":
    request = Request.model_validate_json(Path(REQUEST_FILE).read_bytes())
    print(ANSWER_PREFIX + examine(request, os.environ["RAY_ADDRESS"]).model_dump_json())
