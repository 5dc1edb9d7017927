"""The folder that a submitted job takes to the cluster.

Ray uploads all of a working directory, with any `.env` and tables in it. So raytab makes one of just what is needed.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
_SOURCE_PATTERNS = ("[!.]*.py", "[!.]*.jinja", "[!.]*.css", "py.typed")


@contextlib.contextmanager
def staged(files: Mapping[str, str]) -> Iterator[Path]:
    """Yield a temporary folder that holds raytab's source and `files`, which maps file names to their text."""
    contents = {name: text.encode() for name, text in files.items()}
    for pattern in _SOURCE_PATTERNS:
        contents |= {str(path.relative_to(_PACKAGE.parent)): path.read_bytes() for path in _PACKAGE.rglob(pattern)}
    # Results carry the version, which must be this code's and not that of a raytab on the cluster.
    own_version = version("raytab")
    metadata = f"Metadata-Version: 2.1\nName: raytab\nVersion: {own_version}\n"
    contents[f"raytab-{own_version}.dist-info/METADATA"] = metadata.encode()
    with tempfile.TemporaryDirectory(prefix="raytab-stage-") as folder:
        for name, content in contents.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        yield Path(folder)


def prefer_rays_python() -> None:
    """Put Ray's own `python` first on the PATH, in case its environment was not activated.

    Ray calls this in the worker that starts a job.
    """
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
