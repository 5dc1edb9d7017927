"""`raytab verify`: the last check before a file is released."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from raytab.cli.status import Status

_STATUSES = {
    "verified": Status.DONE,
    "refused": Status.FAILED,
    "fail": Status.OVER_BUDGET,
    "inconclusive": Status.INCONCLUSIVE,
}


def verify(
    folder: Annotated[str, Argument(metavar="DIR", help="An audit's output folder.")],
    files: Annotated[list[str], Argument(metavar="FILE...", help="What is to be released.")],
    policy: Annotated[
        Path | None, Option(metavar="FILE", help="Also require that the audit was as strict as this policy.")
    ] = None,
) -> None:
    """Exit with 0 only if this very file passed the audit."""
    from raytab.cli.display import say
    from raytab.workflows.verify import verify as check

    verification = check(folder, files, policy=policy)
    for file in verification.files:
        say(f"{file.sha256}  {file.path}", "dim")
    if verification.verified:
        say(f"Verified. {verification.reason}", "bold green")
    else:
        say(f"Not verified. {verification.reason}", "bold red")
    raise typer.Exit(_STATUSES[verification.outcome])
