"""What a submitted job takes to the cluster. Ray would upload a whole folder, with its `.env` and its tables."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
_SOURCES = ("[!.]*.py", "[!.]*.jinja", "py.typed")


@contextlib.contextmanager
def staged(files: Mapping[str, str]) -> Iterator[Path]:
    """A temporary folder of this package and `files`, which maps names to text."""
    contents = {name: text.encode() for name, text in files.items()}
    for pattern in _SOURCES:
        contents |= {str(path.relative_to(_PACKAGE.parent)): path.read_bytes() for path in _PACKAGE.rglob(pattern)}
    # Results and study keys carry the version, which must be this code's and not that of a raytab on the cluster.
    own = version("raytab")
    contents[f"raytab-{own}.dist-info/METADATA"] = f"Metadata-Version: 2.1\nName: raytab\nVersion: {own}\n".encode()
    with tempfile.TemporaryDirectory(prefix="raytab-stage-") as folder:
        for name, content in contents.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        yield Path(folder)


def prefer_rays_python() -> None:
    """Runs in the worker that starts a job, so that `python` is Ray's own even if its environment was not activated."""
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
