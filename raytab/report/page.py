"""The page for one audit or run."""

from raytab.report import figures
from raytab.report.officer import officer_page
from raytab.report.rendering import render
from raytab.report.wording import details, headline, summary
from raytab.support.folders import Folder, write_summary
from raytab.workflows.result import Result

_ROWS_SHOWN = 20
_MOST_EXPOSED_LISTED = 200


def write_report(result: Result, folder: Folder) -> None:
    """Write `report.html` for a result, and its first page as `report.md`."""
    members = result.scores[result.scores["member"]]
    exposed_rows = result.exposure.rows if result.exposure else ()
    members = members.assign(exposed=members["row"].isin(exposed_rows))
    ranking = ["copied", "exposed", "risk"] if result.copies.excess else ["exposed", "risk"]
    others = int(result.scores.loc[~result.scores["member"], "risk"].count())
    high_risk = min(0.99, (others - 1) / others)  # fewer than 100 cannot resolve 99%, and no row would seem exposed
    officer = officer_page(result)
    page = render(
        "result.html.jinja",
        result=result,
        officer=officer,
        worst=result.worst_case,
        headline=headline(result),
        summary=summary(result),
        details=details(result),
        units="people" if result.unit == "person" else "rows",
        most_columns=_ROWS_SHOWN,
        most_rows=_ROWS_SHOWN,
        exposed_rows=exposed_rows[:_MOST_EXPOSED_LISTED],
        attacks=sorted(result.attacks.items(), key=lambda item: -item[1].auc),
        roc_curves=figures.image(figures.roc_curves(result)),
        attack_intervals=figures.image(figures.attack_intervals(result)),
        shadow_rounds=figures.image(figures.shadow_rounds(result)) if result.shadow_rounds else None,
        at_risk=members.sort_values(ranking, ascending=False).head(_ROWS_SHOWN).to_dict("records"),
        high_risk=high_risk,
        exposed=int((members["risk"] >= high_risk).sum()),
        scored=int(members["risk"].count()),
        several_targets=members["target"].nunique() > 1,
    )
    folder.write("report.html", page)
    write_summary(folder, "report.md", render("result.md.jinja", result=result, officer=officer))
