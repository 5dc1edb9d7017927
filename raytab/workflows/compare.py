"""Several results side by side: other releases of one table, or a release before and after a change."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from raytab.metrics.leakage.worst_case import WorstCase
from raytab.metrics.risks.figures import Figure
from raytab.metrics.verdict import Budget, Verdict
from raytab.support.errors import InputError
from raytab.support.folders import Folder, Location
from raytab.support.settings import Record
from raytab.tables.io.digests import FileDigest, printable
from raytab.tables.io.loading import is_real
from raytab.workflows.result import FORMAT, Result, holds_a_study

Results = Sequence[Result | Location] | Mapping[str, Result | Location]


class ComparedRelease(Record):
    """The figures of one result that a comparison shows. A figure of quality is None if it was not measured."""

    label: str
    date: str
    files: tuple[FileDigest, ...]  # of the synthetic tables
    verdict: Verdict | None
    budget: Budget
    doubts: tuple[str, ...]
    worst_case: WorstCase
    risks: dict[str, Figure]
    leaking_columns: tuple[str, ...]
    columns: tuple[str, ...]  # that the release has
    shape: float | None
    pair_trends: float | None
    downstream_auc: float | None  # the mean over classifiers


class Comparison(Record):
    """Results in the order in which they were given, and the ways in which they are not alike."""

    format: int = FORMAT
    releases: tuple[ComparedRelease, ...]
    warnings: tuple[str, ...]


def compare_results(results: Results) -> Comparison:
    """Compare results, or the folders that hold them. A mapping's keys label them."""
    if isinstance(results, Mapping):
        labelled = [(str(label), source) for label, source in results.items()]
    elif isinstance(results, list | tuple):
        labelled = [(_label(source, number), source) for number, source in enumerate(results, 1)]
    else:
        labelled = []
    if len(labelled) < 2:
        raise InputError("give two or more results to compare")
    loaded = [_load(source) for _, source in labelled]
    releases = [_compared(label, result) for (label, _), result in zip(labelled, loaded, strict=True)]
    return Comparison(releases=tuple(releases), warnings=tuple(_differences(loaded)))


def _label(source: Result | Location, number: int) -> str:
    if not isinstance(source, Result):
        return printable(source)
    return " + ".join(table.name for table in source.releases if table.name) or f"result {number}"


def _load(source: Result | Location) -> Result:
    if isinstance(source, Result):
        return source
    if holds_a_study(Folder.at(source)):
        raise InputError(f"{source} holds a study, whose own report compares its cells. Give audits or runs.")
    return Result.load(source)


def _compared(label: str, result: Result) -> ComparedRelease:
    quality = result.quality
    return ComparedRelease(
        label=label,
        date=result.date,
        files=tuple(file for table in result.releases for file in table.files),
        verdict=result.verdict,
        budget=result.budget,
        doubts=tuple(dict.fromkeys(doubt.title for doubt in result.doubts)),
        worst_case=result.worst_case,
        risks={name: Figure(**dict(risk)) for name, risk in result.risks.items()},
        leaking_columns=result.leaking_columns,
        columns=_released_columns(result),
        shape=quality.shape if quality else None,
        pair_trends=quality.pair_trends if quality else None,
        downstream_auc=fmean(quality.downstream_auc.values()) if quality and quality.downstream_auc else None,
    )


def _released_columns(result: Result) -> tuple[str, ...]:
    return tuple(name for name, kind in result.columns.items() if kind != "id" and result.forms.get(name) != "absent")


def _differences(results: Sequence[Result]) -> list[str]:
    """Return a warning for each way in which some results were not measured as the first was."""

    def differ(aspect: Callable[[Result], object]) -> Callable[[Result, Result], bool]:
        return lambda first, other: aspect(first) != aspect(other)

    checks = {
        "are not known to share their real tables, so a difference may come from those": _other_real_tables,
        "had different budgets, so their verdicts are not alike": differ(lambda result: result.budget),
        "ran different attacks, and more attacks tend to find more": differ(lambda result: set(result.attacks)),
        "count different units: people in one, and rows in the other": differ(lambda result: result.unit),
        "looked for different secrets or links, so their risks are not alike": differ(
            lambda result: [result.job["job"].get(key) or [] for key in ("secret", "known", "link")]
        ),
        "have different columns, or coarser ones. Quality is measured on what a release keeps, so it does not show "
        "what was dropped or coarsened": differ(lambda result: (set(_released_columns(result)), result.forms)),
        "predict different columns in the downstream AUC": _other_target,
    }
    warnings = []
    for problem, check in checks.items():
        numbers = [str(number) for number, other in enumerate(results[1:], 2) if check(results[0], other)]
        if numbers:
            warnings.append(f"Result 1 and result{'s' * (len(numbers) > 1)} {', '.join(numbers)} {problem}.")
    return warnings


def _other_real_tables(first: Result, other: Result) -> bool:
    """Compare files, and then values, which alone would not do: the real tables take each release's form."""

    def files(result: Result) -> dict[str, list[str]]:
        real = (table for table in result.inputs if is_real(table.role))
        return {table.role: [file.sha256 for file in table.files] for table in real}

    def values(result: Result) -> dict[str, str]:
        return {role: table["digest"] for role, table in result.job["inputs"].items() if is_real(role)}

    same_files = bool(first.inputs) and all(files(first).values()) and files(first) == files(other)
    return not same_files and values(first) != values(other)


def _other_target(first: Result, other: Result) -> bool:
    return bool(first.quality and other.quality and first.quality.target != other.quality.target)
