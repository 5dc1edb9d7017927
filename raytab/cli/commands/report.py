"""`raytab report`: show a result that was saved earlier."""

from typing import Annotated

from typer import Argument


def report(folder: Annotated[str, Argument(metavar="DIR", help="A job's output folder.")]) -> None:
    """Show a finished result, and write its report again."""
    from raytab.cli import display
    from raytab.report import write_report, write_study_report
    from raytab.support.folders import Folder
    from raytab.workflows.result import Result, holds_a_study
    from raytab.workflows.study.result import StudyResult

    out = Folder.at(folder)
    if holds_a_study(out):
        study = StudyResult.load(folder)
        write_study_report(study, out)
        display.show_study(study, folder)
    else:
        result = Result.load(folder)
        write_report(result, out)
        display.show_result(result, folder)
