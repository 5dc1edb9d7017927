"""Commands that replace the result in `--out`, and so must never leave an earlier verdict there."""

from typing import Any

import typer
from typer.core import TyperCommand

from raytab.support.files import default_out


class ReplacesResult(TyperCommand):
    """A command that deletes the earlier result before it starts, even if its own arguments are refused."""

    stem: str | None = None  # of its files, if they are not an audit's

    def parse_args(self, context: Any, arguments: list[str]) -> list[str]:
        given = list(arguments)
        keeps_result = context.resilient_parsing or "--dry-run" in given or "--help" in given
        try:
            remaining = super().parse_args(context, arguments)
        except typer.Exit:  # --help
            raise
        except Exception:
            # The parser stops at its first problem, and takes `--out` for a value in `--max-auc $UNSET --out DIR`.
            if not keeps_result:
                self._discard(_out_among(given), given)
            raise
        if not keeps_result and not context.params.get("dry_run"):
            self._discard(context.params["out"] or _out_among(given), given)
        return remaining

    def discard(self, out: str) -> None:
        """Delete what an earlier use of this command wrote to `out`."""
        from raytab.support.folders import Folder, discard_result

        discard_result(Folder.at(out), self.stem)

    def default_out(self, arguments: list[str]) -> str | None:
        """Return where the command writes without `--out`, if its arguments say."""
        context = self.make_context(self.name, list(arguments), resilient_parsing=True, ignore_unknown_options=True)
        job_file = context.params.get("job_file")
        return default_out(job_file) if job_file else None

    def _discard(self, out: str | None, arguments: list[str]) -> None:
        out = out or self.default_out(arguments)
        if out:
            self.discard(out)


def _out_among(arguments: list[str]) -> str | None:
    """Return the value of the last `--out`."""
    out = None
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        if argument == "--out":
            out = following
        elif argument.startswith("--out="):
            out = argument.removeprefix("--out=")
    return out
