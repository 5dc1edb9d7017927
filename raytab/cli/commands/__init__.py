"""The commands, one to a file.

Each command imports what it needs inside its function, so that `raytab --help` does not wait for torch or Ray.
A command's docstring is its help text.
"""

import typer

from raytab.cli.commands import (
    amend,
    audit,
    compare,
    demo,
    doctor,
    job,
    midst,
    report,
    run,
    screen,
    split,
    store,
    study,
    submit,
    synthesize,
    verify,
)
from raytab.cli.replacing import ReplacesResult

app = typer.Typer(
    help="Measure how much a synthetic table, or the model behind it, reveals about its training rows.",
    epilog="Exit status: 0 done or passed, 1 failed or incomplete, 2 bad input, 3 over budget, 4 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # those tracebacks can show local variables, and so private rows
)

# `--help` lists them in this order, under these headings.
_START = "Start here"
_RELEASES = "Preparing and signing off a release"
_RESEARCH = "Studying generators"
_CLUSTERS = "Clusters and stores"
app.command(cls=ReplacesResult, rich_help_panel=_START)(demo.demo)
app.command(cls=screen.ReplacesScreening, rich_help_panel=_START)(audit.audit)
app.command(cls=ReplacesResult, rich_help_panel=_START)(run.run)
app.command(rich_help_panel=_RELEASES)(split.split)
app.command(rich_help_panel=_RELEASES)(synthesize.synthesize)
app.command(rich_help_panel=_RELEASES)(amend.amend)
app.command(rich_help_panel=_RELEASES)(verify.verify)
app.command(cls=compare.ReplacesComparison, rich_help_panel=_RELEASES)(compare.compare)
app.command(cls=screen.ReplacesScreening, rich_help_panel=_RELEASES)(screen.screen)
app.command(cls=ReplacesResult, rich_help_panel=_RESEARCH)(study.study)
app.command(rich_help_panel=_RESEARCH)(report.report)
app.command(rich_help_panel=_RESEARCH)(midst.midst)
app.command(rich_help_panel=_CLUSTERS)(doctor.doctor)
app.command(cls=submit.ReplacesLocalResult, rich_help_panel=_CLUSTERS)(submit.submit)
app.add_typer(job.app, name="job", rich_help_panel=_CLUSTERS)
app.add_typer(store.app, name="store", rich_help_panel=_CLUSTERS)
