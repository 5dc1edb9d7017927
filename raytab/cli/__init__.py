"""The `raytab` command. Heavy imports wait inside each command, so that `--help` is quick."""

import contextlib
import sys
from collections.abc import Iterator, Sequence

from raytab.cli import submit
from raytab.cli.commands import app
from raytab.cli.status import Status
from raytab.support.errors import InputError, RunError

app.command()(submit.submit)
app.add_typer(submit.job, name="job")


def main(arguments: Sequence[str] | None = None) -> None:
    with reporting_errors():
        app(arguments, prog_name="raytab")


@contextlib.contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, RunError, OSError) as error:
        from raytab.cli.display import complain

        complain(str(error))
        sys.exit(Status.BAD_INPUT if isinstance(error, InputError) else Status.FAILED)
