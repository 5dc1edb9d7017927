"""What the terminal shows. Users' text is never read as markup or as terminal codes."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from raytab.metrics.leakage.success import Success
    from raytab.metrics.risks.figures import Figure
    from raytab.tables import Schema
    from raytab.workflows.dry_run import Estimate
    from raytab.workflows.result import Result
    from raytab.workflows.study.result import StudyResult

_MOST_LISTED = 100
_FPRS = ("0", "0.001", "0.01", "0.1")
_VERDICT_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow", None: "bold"}


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def say(text: str, style: str | None = None, stderr: bool = False) -> None:
    """Print text, with a question mark for each control character."""
    console = _console(stderr)
    printable = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text).encode(console.encoding, "replace")
    console.print(printable.decode(console.encoding), style=style, soft_wrap=True)


def complain(message: str) -> None:
    """Print an error."""
    say(f"Error: {message}", "red", stderr=True)


def show_schema(schema: "Schema") -> None:
    """Print how each column was read."""
    for kind in dict.fromkeys(column.kind for column in schema.columns):
        names = ", ".join(column.name for column in schema.columns if column.kind == kind)
        say(f"{'Left out as IDs or free text' if kind == 'id' else f'Read as {kind}'}: {names}", "dim")


def show_warnings(warnings: Iterable[str]) -> None:
    """Print each warning on a line of its own."""
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")


def show_estimate(estimate: "Estimate") -> None:
    """Print a dry run's models, what each attack costs, and the time of the whole job."""
    for state, models in (("to train", estimate.to_train), ("stored", estimate.stored)):
        for model in models[:_MOST_LISTED]:
            say(f"{state:<9} {model.name:<28} {model.recipe.name}, {len(model.rows):,} rows  {model.key[:12]}")
        if len(models) > _MOST_LISTED:
            say(f"{state:<9} and {len(models) - _MOST_LISTED:,} more")
    costly = {name: cost for name, cost in estimate.attacks.items() if cost.models or cost.passes_per_row}
    if costly:
        say(f"\n{'Attack, if run alone':<28} Models  Passes a row  Time", "bold")
        for name, cost in sorted(costly.items(), key=lambda item: -item[1].seconds):
            time = _duration(cost.seconds) if cost.seconds else "unknown"
            say(f"{name:<28} {cost.models:>6,}  {cost.passes_per_row:>12,}  {time}")
        others = len(estimate.attacks) - len(costly)
        say(f"Attacks share their models. {others} others train nothing, and probe no model.\n")
    time = _duration(max(estimate.seconds, 60))
    say(
        f"{len(estimate.to_train)} models to train, {len(estimate.stored)} already stored. "
        f"Estimated time on this machine: {'about' if estimate.complete else 'at least'} {time}."
    )


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 3600:,.1f} hours" if seconds > 7200 else f"{seconds / 60:.0f} min"


def show_result(result: "Result", folder: str) -> None:
    """Print the attacks' figures, the risks and the verdict of a result that is kept in `folder`."""
    from raytab.metrics.leakage.subgroups import row_count_title
    from raytab.report.wording import details, headline, summary

    def line(name: str, auc: float, bounds: str, tprs: dict[str, float]) -> str:
        return f"{name:<28} {auc:.3f}  {bounds:<11}  " + "  ".join(f"{tprs[key]:.3f}" for key in _FPRS)

    def measured(name: str, success: "Success") -> str:
        return line(name, success.auc, "{:.3f}-{:.3f}".format(*success.auc_ci), success.tpr_at_fpr)

    worst = result.worst_case
    say(f"\n{'':<49}TPR at an FPR of\n{'Attack':<28} AUC    95% bounds   0      0.1%   1%     10%", "bold")
    for name, attack in sorted(result.attacks.items(), key=lambda item: -item[1].auc):
        say(measured(name, attack))
    say(measured("worst case", worst), "bold")
    say(line("the same by chance", worst.chance_auc, "", worst.chance_tpr))
    for name, subgroup in list(result.targets.items())[:_MOST_LISTED]:
        say(measured(f"worst case, {name}", subgroup))
    for rows, subgroup in result.by_rows.items():
        say(measured(row_count_title(rows), subgroup))
    _show_risks(result)
    say("")
    if result.models_trained or result.models_reused:
        say(f"Trained {result.models_trained} models and reused {result.models_reused}.")
    show_warnings(warning for warning in result.warnings if warning not in result.reasons)
    say(headline(result), _VERDICT_STYLES[result.verdict])
    say("\n".join([*result.reasons, summary(result), *details(result)]))
    _show_advice(result)
    say(f"Report: {_report_in(folder)}")


def _show_advice(result: "Result") -> None:
    """Print a result's figures for a population, its outlook and its remedies, if it has any."""
    if result.population:
        say("\nIn the population", "bold")
        say("\n".join(result.population.sentences))
    if result.outlook and result.outlook.sentences:
        say("\nWhat would settle it", "bold")
        say("\n".join(result.outlook.sentences))
    if result.advice:
        say("\nWhat to change", "bold")
        for number, remedy in enumerate(result.advice.remedies, 1):
            say(f"{number}. {remedy.description}. {remedy.outcome} {remedy.cost}".rstrip())
            say(f"   {remedy.command}")
        say("\n".join(result.advice.notes))


def _show_risks(result: "Result") -> None:
    from raytab.metrics.verdict import quote_columns

    def line(name: str, figure: "Figure", chance: str, note: str) -> str:
        low, high = figure.risk_ci
        return f"{name:<28} {figure.risk:.3f}  {low:.3f}-{high:.3f}  {chance:<6} {note}".rstrip()

    if result.risks:
        say(f"\n{'Risk':<28} Risk   95% bounds   Chance Leaking columns", "bold")
    for name, risk in result.risks.items():
        say(line(name, risk, f"{risk.chance:.3f}", quote_columns(risk.columns)))
        for title, figure in (("most confident guesses", risk.confident), ("in a subgroup", risk.subgroup)):
            # A subgroup adds nothing where everyone is given away as clearly.
            if figure and figure.risk_ci[0] > risk.risk_ci[0]:
                among = f" among {figure.among}" if figure is risk.subgroup else ""
                say(line(f"  {title}", figure, "", quote_columns(figure.columns) + among))


def show_study(result: "StudyResult", folder: str) -> None:
    """Print the main effects and the outcome of a study that is kept in `folder`."""
    from raytab.report.wording import study_headline
    from raytab.workflows.study.table import WORST_WHITE_BOX

    names = {"auc": "worst-case AUC"}
    if WORST_WHITE_BOX in set(result.table["attack"]):
        names["black_box_auc"] = "black-box AUC"
    main = result.effects[result.effects["outcome"].isin(names) & ~result.effects["interaction"]]
    for row in main.itertuples():
        say(
            f"{row.factor}: {row.against} to {row.level}: {names[row.outcome]} "
            f"{row.effect:+.3f} ({row.low:+.3f} to {row.high:+.3f})"
        )
    for each in result.canaries[:_MOST_LISTED]:
        by_chance = " Among so many cells, that could be chance." if each.found.refuted_by and not each.refuted else ""
        say(f"{each.cell}: {each.found.sentence}{by_chance}")
    show_warnings(f"{cell}: {why}" for cell, why in result.failed.items())
    say(study_headline(result), "bold")
    say(f"{result.cells_reused:,} of {result.cells:,} cells came from the store.\nReport: {_report_in(folder)}")


def _report_in(folder: str) -> str:
    return f"{folder.rstrip('/')}/report.html"
