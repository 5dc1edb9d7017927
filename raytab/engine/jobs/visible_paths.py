"""What a machine sees at given paths. It runs on a cluster's head before each submission, so it imports little."""

import glob
import hashlib
import json
import os
from pathlib import Path

MANIFEST = "submission.json"  # staged beside the job: its ID, the paths to look at, and where it writes
ANSWER = "raytab sees: "


def digest_of(pattern: str) -> str | None:
    """Of the file, or of all that the glob matches. None if there is none that can be read."""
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
    print(ANSWER + json.dumps({path: digest_of(path) for path in json.loads(Path(MANIFEST).read_bytes())["paths"]}))
