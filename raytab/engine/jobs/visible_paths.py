"""A script that prints a digest of each path that a job will read.

It runs on the cluster's head before a submission, so that a missing or different table is refused at once. It uses
only the standard library, to start quickly.
"""

import glob
import hashlib
import json
import os
from pathlib import Path

MANIFEST = "submission.json"  # staged beside the job: its ID, the paths to check, and where it writes
ANSWER_PREFIX = "raytab sees: "  # marks the answer among the other lines of the log


def digest_of(pattern: str) -> str | None:
    """Return a digest of the file, or of all the files that the glob matches. Return None if none can be read."""
    names = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH110, PTH207
    digests = []
    try:
        for path in filter(Path.is_file, map(Path, names)):
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return None
    return hashlib.sha256(b"".join(digests)).hexdigest() if digests else None


if __name__ == "__main__":
    paths = json.loads(Path(MANIFEST).read_bytes())["paths"]
    print(ANSWER_PREFIX + json.dumps({path: digest_of(path) for path in paths}))
