"""A result as a line of text, a short view in HTML, tidy tables and figures, and those written to files."""

import io
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd
from matplotlib.figure import Figure

from raytab.report import figures, study_figures, tidy
from raytab.report.rendering import render
from raytab.report.text import clip, visible
from raytab.report.wording import details, headline, study_headline, summary
from raytab.support.files import private_folder, write_private
from raytab.tables.io.writing import table_writer
from raytab.workflows.result import Result
from raytab.workflows.study.result import StudyResult
from raytab.workflows.study.table import WORST
from raytab.workflows.viewable import Viewable

_ROWS_SHOWN = 8
_TEXT_WIDTH = 200
_LONGEST_FILE_STEM = 100


@dataclass(frozen=True)
class ResultView:
    """The views of an audit or a run."""

    result: Result

    def text(self) -> str:
        """Return the verdict and the worst case on one line."""
        worst = self.result.worst_case
        figures = "worst-case AUC {:.3f} ({:.3f} to {:.3f})".format(worst.auc, *worst.auc_ci)
        return f"<raytab.Result: {clip(visible(headline(self.result)), _TEXT_WIDTH)}; {figures}>"

    def html(self) -> str:
        """Return the verdict, its reasons, the warnings and the strongest attacks."""
        result = self.result
        attacks = tidy.attack_table(result)[["attack", "threat_model", "auc", "auc_low", "auc_high", "tpr_0.01"]]
        sentences = [summary(result), *result.reasons, *details(result)]
        return _html(headline(result), sentences, list(result.warnings), attacks)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return a row for each attack, for each point of its ROC curve, and for each risk."""
        result = self.result
        return {"attacks": tidy.attack_table(result), "roc": tidy.roc_points(result), "risks": tidy.risk_table(result)}

    def figures(self) -> dict[str, Figure]:
        """Return the ROC curves, the attacks' bounds and, after `shadows: auto`, its rounds."""
        drawn = {"roc": figures.roc_curves(self.result), "attacks": figures.attack_intervals(self.result)}
        return drawn | ({"shadows": figures.shadow_rounds(self.result)} if self.result.shadow_rounds else {})


@dataclass(frozen=True)
class StudyView:
    """The views of a study."""

    result: StudyResult

    def text(self) -> str:
        """Return the outcome on one line."""
        return f"<raytab.StudyResult: {clip(visible(study_headline(self.result)), _TEXT_WIDTH)}>"

    def html(self) -> str:
        """Return the outcome, the failures and the leakiest cells."""
        result = self.result
        cells = result.table[result.table["attack"] == WORST]
        shown = cells.reindex(columns=["dataset", "seed", *result.factors, "auc", "auc_low", "auc_high", "chance_auc"])
        failures = [f"{cell}: {why}" for cell, why in result.failed.items()]
        return _html(study_headline(result), [], failures, shown.sort_values("auc", ascending=False))

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return every cell's figures, the effects, and for each factor each attack's means by level."""
        result = self.result
        by_level = {f"by_{factor}": tidy.attacks_by_level(result, factor) for factor in result.factors}
        return {"cells": tidy.cell_table(result), "effects": result.effects.copy(), **by_level}

    def figures(self) -> dict[str, Figure]:
        """Return leakage by each factor's levels, and against each measure of quality."""
        result = self.result
        if not len(study_figures.measured_cells(result)):
            return {}
        by_level = {f"by_{factor}": study_figures.by_level(result, factor) for factor in result.factors}
        return by_level | {f"quality_{name}": figure for name, figure in study_figures.frontiers(result).items()}


def view_of(result: Viewable) -> ResultView | StudyView:
    """Return the views that suit this kind of result."""
    if isinstance(result, StudyResult):
        return StudyView(result)
    assert isinstance(result, Result)
    return ResultView(result)


def _html(title: str, sentences: list[str], warnings: list[str], table: pd.DataFrame) -> str:
    page = render(
        "view.html.jinja",
        title=title,
        sentences=list(dict.fromkeys(sentences)),
        warnings=[warning for warning in warnings if warning not in sentences],
        columns=list(table),
        rows=table.head(_ROWS_SHOWN).to_numpy(dtype=object).tolist(),
        more=max(len(table) - _ROWS_SHOWN, 0),
    )
    return page.decode()


def export(result: Viewable, folder: Path, image_format: Literal["pdf", "svg"]) -> list[Path]:
    """Write each of the result's tables as CSV and each figure as an image, and return the files' paths."""
    private_folder(folder)
    tables = result.tables()
    drawn = result.figures()
    stems = _file_stems([*tables, *drawn])
    paths = []
    for name, table in tables.items():
        paths.append(folder / f"{stems[name]}.csv")
        table_writer(paths[-1])(table)
    for name, figure in drawn.items():
        paths.append(folder / f"{stems[name]}.{image_format}")
        content = io.BytesIO()
        figure.savefig(content, format=image_format)
        write_private(paths[-1], content.getvalue())
    return paths


def _file_stems(names: list[str]) -> dict[str, str]:
    """Give each name a distinct file name. A factor's name is the user's text, and may hold a slash."""
    stems = {}
    seen: Counter[str] = Counter()
    for name in dict.fromkeys(names):
        stem = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:_LONGEST_FILE_STEM]
        seen[stem.lower()] += 1
        stems[name] = stem if seen[stem.lower()] == 1 else f"{stem}~{seen[stem.lower()]}"
    return stems
