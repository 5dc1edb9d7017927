"""The page for one audit or run."""

from typing import Any

import jinja2

from raytab.metrics.verdict import quote_columns, risk_title
from raytab.report import figures
from raytab.report.wording import details, headline, summary
from raytab.support.folders import Folder
from raytab.workflows.result import Result

_ROWS_SHOWN = 20
_MOST_EXPOSED_LISTED = 200


def render(template: str, **content: Any) -> bytes:
    """Fill in a template. Every value is escaped, since names come from users."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("raytab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value: "–" if value is None or value != value else f"{value:.3f}"
    environment.filters["bounds"] = lambda interval: "{:.3f}–{:.3f}".format(*interval)
    environment.filters["percent"] = lambda share: f"{100 * float(share):.3g}%"
    environment.filters["count"] = "{:,}".format
    environment.filters["risk_title"] = risk_title
    environment.filters["columns"] = quote_columns
    return environment.get_template(template).render(content).encode()


def write_report(result: Result, folder: Folder) -> None:
    """Write `report.html` for a result."""
    members = result.scores[result.scores["member"]]
    exposed_rows = result.exposure.rows if result.exposure else ()
    members = members.assign(exposed=members["row"].isin(exposed_rows))
    ranking = ["copied", "exposed", "risk"] if result.copies.excess else ["exposed", "risk"]
    others = int(result.scores.loc[~result.scores["member"], "risk"].count())
    high_risk = min(0.99, (others - 1) / others)  # fewer than 100 cannot resolve 99%, and no row would seem exposed
    page = render(
        "result.html.jinja",
        result=result,
        worst=result.worst_case,
        headline=headline(result),
        summary=summary(result),
        details=details(result),
        units="people" if result.unit == "person" else "rows",
        most_columns=_ROWS_SHOWN,
        most_rows=_ROWS_SHOWN,
        exposed_rows=exposed_rows[:_MOST_EXPOSED_LISTED],
        attacks=sorted(result.attacks.items(), key=lambda item: -item[1].auc),
        roc_curves=figures.roc_curves(result),
        attack_intervals=figures.attack_intervals(result),
        shadow_rounds=figures.shadow_rounds(result) if result.shadow_rounds else None,
        at_risk=members.sort_values(ranking, ascending=False).head(_ROWS_SHOWN).to_dict("records"),
        high_risk=high_risk,
        exposed=int((members["risk"] >= high_risk).sum()),
        scored=int(members["risk"].count()),
        several_targets=members["target"].nunique() > 1,
    )
    folder.write("report.html", page)
