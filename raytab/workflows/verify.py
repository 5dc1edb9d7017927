"""Checking that a file is, byte for byte, a release that passed its audit."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from raytab.support.errors import InputError
from raytab.support.folders import Folder, Location
from raytab.support.settings import Record
from raytab.tables.io.digests import FileDigest, InputTable, digest_files
from raytab.tables.io.loading import is_real
from raytab.workflows.policy import PolicySource, loosened_keys, read_policy
from raytab.workflows.result import Result, holds_a_study

Outcome = Literal["verified", "refused", "fail", "inconclusive"]


class Verification(Record):
    """Whether some files passed an audit. It is true in a condition only if they did."""

    outcome: Outcome  # "fail" and "inconclusive" are the audit's verdict on these very files
    reason: str
    files: tuple[FileDigest, ...]  # as they are now

    @property
    def verified(self) -> bool:
        """Whether the files passed."""
        return self.outcome == "verified"

    def __bool__(self) -> bool:
        return self.verified


def verify(
    result: Result | Location, file: Location | Sequence[Location], *, policy: PolicySource | None = None
) -> Verification:
    """Say whether `file` is a synthetic table that passed the audit in `result`, a `Result` or its folder.

    `file` is a path, glob, Parquet folder or URI, or a list of them. It may have been moved or renamed. A release
    that was read from several files must be given whole. With `policy`, the audit must have been at least as
    strict as that policy file. Raise `InputError` if the result, the file or the policy cannot be read.
    """
    sources: Sequence[Any] = file if isinstance(file, list | tuple) else [file]
    if not sources or not all(isinstance(source, str | os.PathLike) for source in sources):
        raise InputError("verify compares files' bytes, so give the path of the file that is to be released")
    required = None if policy is None else read_policy(policy)
    files = tuple(digest for source in sources for digest in digest_files(os.fspath(source)))

    def refused(reason: str) -> Verification:
        return Verification(outcome="refused", reason=reason, files=files)

    if not isinstance(result, Result):
        if holds_a_study(Folder.at(result)):
            return refused("This is a study's result, which judges no file. Run `raytab audit` on the file.")
        result = Result.load(result)
    problem = _unusable(result) or _real_file(result, files) or _unaudited(result, files)
    if problem:
        return refused(problem)
    if result.verdict is None:
        return refused("The audit had no budget, so it has no verdict. Run it with --policy or --max-auc.")
    if result.verdict != "pass":
        ending = "failed" if result.verdict == "fail" else "was inconclusive, which is not a pass"
        reason = " ".join([f"The audit of this file {ending}.", *result.reasons])
        return Verification(outcome=result.verdict, reason=reason, files=files)
    loosened = loosened_keys(required, result.job["job"]) if required else []
    if loosened:
        return refused(f"The audit may have been more lenient than the policy {policy}, in {', '.join(loosened)}.")
    reason = " ".join([f"These are the bytes that passed the audit of {result.date}.", *result.reasons])
    return Verification(outcome="verified", reason=reason, files=files)


def _unusable(result: Result) -> str | None:
    """Return why the result can vouch for no file at all, or None."""
    if not result.is_audit:
        return "This is a run's result, which judges a generator and no file. Run `raytab audit` on the file."
    if not result.inputs:
        return "This result is from a release of raytab that kept no digests of files. Run the audit again."
    if not any(release.files for release in result.releases):
        return "The audit was given its synthetic table in memory. Save the table, and audit that file."
    return None


def _real_file(result: Result, files: Sequence[FileDigest]) -> str | None:
    """Return a refusal if a file holds one of the real tables. A holdout passes any audit, and is still real."""
    table_digests = {role: recorded["digest"] for role, recorded in result.job["inputs"].items()}
    linked = result.linked.tables if result.linked else {}
    lookups = [name for name, table in linked.items() if table.role in ("lookup", "detached")]  # these may go out as is
    for real in (table for table in result.inputs if is_real(table.role)):
        alike = [table for table in result.inputs if table_digests[table.role] == table_digests[real.role]]
        known = {digest.sha256 for table in alike for digest in table.files if digest.table not in lookups}
        for file in files:
            if file.sha256 in known:
                return f"{file.path} holds the audit's {real.role} table, whose rows are real."
    return None


def _unaudited(result: Result, files: Sequence[FileDigest]) -> str | None:
    """Return a refusal unless `files` are one or more of the audit's releases, each of them whole."""
    given = _contents(files)
    whole = [release for release in result.releases if _contents(release.files) <= given]
    covered = {_content(digest): digest for release in whole for digest in release.files}
    for file in files:
        audited = covered.get(_content(file))
        if audited is None:
            return _mismatch(file, result.releases)
        if audited.unread_sheets:
            sheets = ", ".join(f"'{name}'" for name in audited.unread_sheets)
            return f"{file.path} has sheets that were not audited: {sheets}. Save the table alone, and audit that."
    return None


def _mismatch(file: FileDigest, releases: Sequence[InputTable]) -> str:
    for release in releases:
        if file.sha256 in (digest.sha256 for digest in release.files):
            whole = "database" if release.files[0].table else "table"
            return (
                f"{file.path} is only a part of {release.name}, which was audited as one {whole}. Give all its "
                f"{len(release.files):,} files unchanged, under the same key=value folders if it had any."
            )
    names = " or ".join(release.name for release in releases if release.name)
    return f"{file.path} is not the file that was audited: its bytes differ from those that {names} had."


def _content(file: FileDigest) -> tuple[str, str]:
    return file.sha256, file.partition


def _contents(files: Iterable[FileDigest]) -> Counter[tuple[str, str]]:
    return Counter(map(_content, files))
