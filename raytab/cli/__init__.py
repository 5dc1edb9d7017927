"""The `raytab` program. Its commands are in `commands/`."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence

from raytab.cli.commands import app
from raytab.cli.status import Status
from raytab.support.errors import InputError, RunError
from raytab.support.garbage import collect_less_often


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command that `arguments` name, by default those of this process, and exit with its status."""
    if arguments is None:
        collect_less_often()
        # Idle OpenBLAS threads spin for 2**n cycles. At the default they take the cores that XGBoost needs next.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    with reporting_errors():
        app(arguments, prog_name="raytab")


@contextlib.contextmanager
def reporting_errors() -> Iterator[None]:
    """Turn an expected error into a message and an exit status, in place of a traceback."""
    try:
        yield
    except (InputError, RunError, OSError) as error:
        from raytab.cli.display import complain

        complain(str(error))
        sys.exit(Status.BAD_INPUT if isinstance(error, InputError) else Status.FAILED)
