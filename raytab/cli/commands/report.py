"""`raytab report`: show a result that was saved earlier."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option


def report(
    folder: Annotated[str, Argument(metavar="DIR", help="A job's output folder.")],
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Also write its tables as CSV, and its figures, into this folder.")
    ] = None,
    image_format: Annotated[Literal["pdf", "svg"], Option("--format", help="Of the exported figures.")] = "pdf",
) -> None:
    """Show a finished result, write its report again, and export its tables and figures."""
    from raytab.cli import display
    from raytab.report import views, write_report, write_study_report
    from raytab.support.folders import Folder
    from raytab.workflows.result import Result, holds_a_study
    from raytab.workflows.study.result import StudyResult

    out = Folder.at(folder)
    result = StudyResult.load(folder) if holds_a_study(out) else Result.load(folder)
    if isinstance(result, StudyResult):
        write_study_report(result, out)
        display.show_study(result, folder)
    else:
        write_report(result, out)
        display.show_result(result, folder)
    if export:
        paths = views.export(result, export, image_format)
        display.say(f"Exported to {export}: {', '.join(path.name for path in paths)}")
