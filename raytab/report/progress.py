"""Showing a job's progress: as bars in a terminal, as lines that update in a notebook, and at each quarter in a log."""

import contextlib
import time
import warnings
from collections.abc import Iterator

from rich import progress
from rich.console import Console

from raytab.engine.lab import Progress, no_progress

_BAR_WIDTH = 30
_NOTEBOOK_SECONDS = 0.25  # between updates, since a notebook's server limits their rate


@contextlib.contextmanager
def showing_progress(wanted: bool | None = True) -> Iterator[Progress]:
    """Yield a reporter of progress. If `wanted` is None, it is silent unless a terminal or a notebook is there."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    if wanted is False or (wanted is None and not (console.is_jupyter or console.is_terminal)):
        yield no_progress
    elif console.is_jupyter:
        warnings.filterwarnings("ignore", "IProgress not found")  # about bars of Optuna's, which are never shown
        yield _in_notebook()
    elif console.is_terminal:
        with _bars(console) as update:
            yield update
    else:
        yield _in_log(console)


@contextlib.contextmanager
def _bars(console: Console) -> Iterator[Progress]:
    columns = (
        "{task.description:<13}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    tasks: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=console) as bars:

        def update(stage: str, done: float, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield update


def _in_log(console: Console) -> Progress:
    quarters: dict[str, int] = {}

    def update(stage: str, done: float, total: int) -> None:
        quarter = int(4 * done / total)
        if quarter > quarters.get(stage, 0):
            quarters[stage] = quarter
            console.print(f"{stage}: {done / total:.0%}", soft_wrap=True)

    return update


def _in_notebook() -> Progress:
    """Keep one output up to date. Rich's own bars would need ipywidgets, and leave nothing in a saved notebook."""
    from IPython.display import display

    output = display({"text/plain": ""}, raw=True, display_id=True)
    lines: dict[str, str] = {}
    shown_at = 0.0

    def update(stage: str, done: float, total: int) -> None:
        nonlocal shown_at
        is_new = stage not in lines
        lines[stage] = f"{stage:<13} {'█' * int(_BAR_WIDTH * done / total):·<{_BAR_WIDTH}} {int(done)}/{total}"
        if is_new or done == total or time.monotonic() - shown_at >= _NOTEBOOK_SECONDS:
            shown_at = time.monotonic()
            output.update({"text/plain": "\n".join(lines.values())}, raw=True)

    return update
