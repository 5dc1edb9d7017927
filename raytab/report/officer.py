"""What the report's first page says to the person who signs it.

Each part has a fixed number of letters, so that the page fits one sheet of A4 whatever the names are. The evidence has
what is cut here.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from raytab.attacks.registry import NOT_ASKED_FOR
from raytab.metrics.risks.focus import CONFIDENT
from raytab.report.names import role_title, with_attack_titles
from raytab.report.risk_lines import RiskLine, risk_lines
from raytab.report.text import clip, fit, name_some, width
from raytab.report.wording import headline
from raytab.tables.io.digests import InputTable
from raytab.workflows.result import Result
from raytab.workflows.risks import narrowed_risks

_LINE = 115  # average letters in a printed line
_MOST_RELEASES = 2
_MOST_RISKS = 6
_ROOMY_LINES = 35  # that fit the page in its usual type


@dataclass(frozen=True)
class FileLine:
    """One table of the audit. It has a digest if it is one file, and otherwise a note."""

    role: str
    name: str
    rows: str
    sha256: str = ""
    note: str = ""


@dataclass(frozen=True)
class OfficerPage:
    """The text of the first page, which the Markdown summary has too."""

    headline: str
    decision: str
    files: list[FileLine]
    risks: list[RiskLine]
    scale: str  # how to read the risks, and whose choice the budget is
    sections: dict[str, str]  # a paragraph for each heading

    @property
    def is_full(self) -> bool:
        """Whether the page needs smaller type to fit its sheet."""
        paragraphs = [self.headline * 2, self.decision, self.scale, *self.sections.values()]  # a headline is larger
        lines = sum(math.ceil(width(text) / _LINE) for text in paragraphs)
        return lines + 2 * len(self.files) + 2 * len(self.risks) > _ROOMY_LINES


def officer_page(result: Result) -> OfficerPage:
    """Put a result in plain words."""
    lines = risk_lines(result)
    sections = {
        "Differential privacy": _claim(result),
        "Who is at risk, and through which columns": fit(_at_risk(result, lines), 5.5 * _LINE),
        "What to do next": fit(_next_steps(result), 3.5 * _LINE),
        "What this audit could have seen": fit(_could_have_seen(result), 3.5 * _LINE),
        "What was not tested": " ".join(_not_tested(result)),
    }
    return OfficerPage(
        headline=clip(with_attack_titles(headline(result, name_attacks=False)), 100),
        decision=_decision(result, lines),
        files=_files(result),
        risks=lines[:_MOST_RISKS],
        scale=_scale(result, lines[_MOST_RISKS:]),
        sections={title: text for title, text in sections.items() if text},
    )


def _units(result: Result) -> str:
    return "people" if result.unit == "person" else "rows"


def _decision(result: Result, lines: Sequence[RiskLine]) -> str:
    sentences = {
        "pass": ["The attacks that were tried stayed within the budget. That is evidence, and no proof of anonymity."],
        "fail": ["An attack learnt more about the training data than the budget allows."],
        "inconclusive": ["The audit could show neither that the budget is met nor that it is broken."],
        None: ["No budget was given, so there is no verdict."],
    }[result.verdict]
    if result.canaries and result.canaries.refuted_by:
        sentences = ["The generator reveals more about single rows than its claim of differential privacy allows."]
    elif result.verdict == "inconclusive" and not result.budget.is_set:
        sentences = ["The claim of differential privacy could not be tested in full."]
    if not result.is_audit:
        sentences.append("This run tested a generator on models that it trained itself. It clears no file for release.")
    if result.verdict == "pass" and any(line.leaks for line in lines):
        sentences.append("A leak was found all the same: see the table of risks.")
    if result.verdict and any(line.limit == "none" for line in lines):
        sentences.append("The verdict does not cover the risks that have no limit.")
    titles = list(dict.fromkeys(with_attack_titles(doubt.title) for doubt in result.doubts))
    if titles:
        more = f"; and {len(titles) - 2} more" if len(titles) > 2 else ""
        sentences.append(f"No pass is possible while {'; '.join(clip(title, 100) for title in titles[:2])}{more}.")
    return " ".join(sentences)


def _claim(result: Result) -> str:
    return fit([result.canaries.sentence, *result.canaries.gaps], 3.5 * _LINE) if result.canaries else ""


def _files(result: Result) -> list[FileLine]:
    if not result.inputs:
        note = "This result is from before raytab recorded files."
        return [FileLine(role_title(role), "", f"{n['rows']:,}", note=note) for role, n in result.job["inputs"].items()]
    releases = result.releases
    lines = list(map(_file_line, releases[:_MOST_RELEASES]))
    if len(releases) > _MOST_RELEASES:
        rest = releases[_MOST_RELEASES:]
        rows = f"{sum(table.rows for table in rest):,}"
        lines.append(FileLine("Synthetic", f"and {len(rest):,} more", rows, note="The evidence has their digests."))
    return lines + [_file_line(table) for table in result.inputs if table not in releases]


def _file_line(table: InputTable) -> FileLine:
    role, rows = role_title(table.role), f"{table.rows:,}"
    if table.name is None:
        return FileLine(role, "a table in memory", rows, note="No file was read, so there is no digest.")
    if len(table.files) == 1:
        return FileLine(role, clip(table.files[0].path, 80), rows, sha256=table.files[0].sha256)
    note = f"{len(table.files):,} files. The evidence has the digest of each."
    return FileLine(role, clip(table.name, 80), rows, note=note)


def _scale(result: Result, unlisted: Sequence[RiskLine]) -> str:
    sentences = ["Membership runs from 0.5 (guessing) to 1, and the others from 0 to 1. Ranges are 95% bounds."]
    if unlisted:
        over = sum(line.verdict == "fail" for line in unlisted)
        sentences.append(f"The evidence has {len(unlisted)} more risks, {over} of them over budget.")
    floored = {name for risk in result.risks.values() for name in risk.floored}
    if floored and result.budget.max_risk is not None:
        sentences.append(f"They are more lenient for {len(floored):,} of the columns, which are easy to guess anyway.")
    if result.budget.is_set:
        source = f"the policy file {clip(result.policy.name, 40)}" if result.policy else "whoever ran the audit"
        source += _tightened(result)
        sentences.append(f"The limits are the budget: they come from {source}, and are no legal threshold.")
    return " ".join(sentences)


def _tightened(result: Result) -> str:
    if result.policy and result.budget != result.budget.parse(result.policy.settings["budget"]):
        return ", tightened for this audit"
    return ""


def _at_risk(result: Result, lines: Sequence[RiskLine]) -> list[str]:
    sentences = []
    if result.linked and result.linked.leaking_tables:
        sentences.append(f"Tables that leak: {name_some(result.linked.leaking_tables, 80)}.")
    if result.canaries and result.canaries.epsilon_lower_bound:
        sentences.append("The release shows which canaries were trained on, so it can give away unusual people.")
    if result.copies.excess:
        apart = ", apart from one column" if result.copies.except_column else ""
        sentences.append(f"Training rows that appear in the release{apart}: {result.copies.train_rows:,}.")
    if result.exposure and result.exposure.detected:
        sentences.append(f"Training rows that one attack or another picks out: {len(result.exposure.rows):,}.")
    if result.leaking_columns:
        sentences.append(f"Membership shows through {name_some(result.leaking_columns, 80)}.")
    through = list(dict.fromkeys(name for finding in result.findings for name in finding.columns))
    if through:
        sentences.append(f"The other risks show most clearly through {name_some(through, 70)}.")
    given_away = {row for risk in result.risks.values() for row in risk.rows}
    if given_away:
        sentences.append(f"Training rows that those risks give away: {len(given_away):,}.")
    leaking = [finding.subgroup for finding in result.findings if finding.subgroup and finding.significant]
    groups = [group for group in dict.fromkeys(leaking) if group != CONFIDENT]
    if groups:
        more = f", and in {len(groups) - 1} more of the groups" if len(groups) > 1 else ""
        sentences.append(f"A leak shows among {clip(groups[0], 70)}{more}.")
    if not sentences and any(line.leaks for line in lines):
        sentences.append("The attacks did better than chance overall, but no person or column could be named.")
    elif not sentences and result.doubts:
        sentences.append("The attacks named no person or column, but the doubts above may concern some.")
    elif not sentences:
        sentences.append("These attacks found no person, group or column at risk. A small leak could still be missed.")
    if result.shift and result.shift.detected:
        sentences.insert(0, "The training and holdout tables differ, which can look like a leak.")
    if result.population and result.population.accusations:
        size, first = result.population.size, result.population.accusations[0]
        low, high = first.precision_ci
        sentences.append(
            f"Among {size:,} people, an attacker who wrongly accuses {100 * first.fpr:g}% of outsiders finds about "
            f"{first.members_found:,} members, and is right in {first.precision:.1%} of accusations ({low:.1%} to "
            f"{high:.1%}), against {result.population.members / size:.1%} for a guess."
        )
    return sentences


def _next_steps(result: Result) -> list[str]:
    if result.advice and result.advice.remedies:
        remedy = result.advice.remedies[0]
        if remedy.verdict == "pass":
            tried = "That passed on people who had no part in choosing it. The changed file needs its own audit."
        else:
            tried = "That was the best change found, but it was not shown to pass."
        change = remedy.description
        if width(change) > 1.7 * _LINE:  # half an instruction would mislead
            change = f"Make the changes that the evidence lists first ({len(remedy.changes)})"
        return [f"{change}.", tried, *filter(None, [remedy.cost])]
    if result.advice and result.advice.obstacle:
        return [result.advice.obstacle]
    return result.outlook.sentences if result.outlook else []


def _could_have_seen(result: Result) -> list[str]:
    worst, units = result.worst_case, _units(result)
    attacks = f"{len(result.attacks)} attacks" if len(result.attacks) > 1 else "One attack"
    sentences = [
        f"{attacks} compared {worst.members:,} training {units} with {worst.non_members:,} other real {units}."
    ]
    if not result.sensitivity:
        return [*sentences, "It did not measure how small a leak it would catch."]
    kinds = {
        "near_copies": "near copies",
        "one_column": "one real column",
        "few_columns": "three real columns",
        "difference": "a real difference of two columns",
        "across_tables": "real columns of linked tables",
    }
    # Of linked tables, the one in which each kind of leak was hardest to see speaks for them all.
    hardest = sorted(result.sensitivity, key=lambda leak: math.inf if leak.share is None else leak.share)
    by_kind = {leak.kind: leak for leak in (*result.sensitivity, *hardest)}
    caught = [f"{kinds[leak.kind]} in {leak.share:.1%} of rows" for leak in by_kind.values() if leak.rows is not None]
    missed = [kinds[leak.kind] for leak in by_kind.values() if leak.rows is None]
    outcomes = [f"{verb} {', '.join(leaks)}" for verb, leaks in (("caught", caught), ("missed", missed)) if leaks]
    where = ", in the hardest table" if result.linked else ""
    return [*sentences, f"With leaks planted as a test, one trial each{where}, it {'; it '.join(outcomes)}."]


def _not_tested(result: Result) -> list[str]:
    """List the gaps. None is ever left out for space, so they are counted and not named."""
    gaps = []
    used = {need for attack in result.attacks.values() for need in attack.uses}
    if "weights" not in used:
        gaps.append("an attacker who has the model itself")
    if "shadows" not in used:
        gaps.append("one who can train the same generator" if gaps else "an attacker who can train the same generator")
    counts = {
        "attacks left out": list(result.not_run.values()).count(NOT_ASKED_FOR),
        "attacks that failed": len(result.failed),
        "training rows that were not scored": int(result.scores.loc[result.scores["member"], "risk"].isna().sum()),
        "ignored columns": len(result.job["job"]["data"]["ignore"]),
        "ID or text columns, beyond reuse of their values": list(result.columns.values()).count("id"),
        "other sheets of the workbook": sum(len(file.unread_sheets) for each in result.releases for file in each.files),
    }
    if result.linked:
        roles = [table.role for table in result.linked.tables.values()]
        counts["tables that many people share, or none"] = roles.count("lookup") + roles.count("detached")
    gaps += [f"{what} ({count:,})" for what, count in counts.items() if count]
    if narrowed_risks(result.job.get("risks", {})):
        gaps.append("secrets or links other than those named")
    if result.unit == "row":
        gaps.append("what several rows of one person reveal together")
    gaps += ["outside data with other columns", "other releases", "stronger attacks than these"]
    listed = "; ".join(gaps)
    trust = ["The audit trusts that the training table is what the generator learnt from."] if result.is_audit else []
    return [f"{listed[0].upper()}{listed[1:]}.", *trust]
