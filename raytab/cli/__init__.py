"""The `raytab` command. Heavy imports wait inside each command, so that `--help` is quick."""

import sys

from raytab.cli.commands import app
from raytab.cli.status import Status
from raytab.errors import InputError, RunError


def main() -> None:
    try:
        app(prog_name="raytab")
    except (InputError, RunError, OSError) as error:
        from raytab.cli.display import complain

        complain(str(error))
        sys.exit(Status.BAD_INPUT if isinstance(error, InputError) else Status.FAILED)
