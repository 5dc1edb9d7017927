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

# `--help` lists them in this order.
app.command(cls=ReplacesResult)(demo.demo)
app.command()(split.split)
app.command(cls=screen.ReplacesScreening)(audit.audit)
app.command()(amend.amend)
app.command()(verify.verify)
app.command(cls=compare.ReplacesComparison)(compare.compare)
app.command(cls=screen.ReplacesScreening)(screen.screen)
app.command(cls=ReplacesResult)(run.run)
app.command(cls=ReplacesResult)(study.study)
app.command()(synthesize.synthesize)
app.command()(midst.midst)
app.command()(report.report)
app.command()(doctor.doctor)
app.command(cls=submit.ReplacesLocalResult)(submit.submit)
app.add_typer(store.app, name="store")
app.add_typer(job.app, name="job")
