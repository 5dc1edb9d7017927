"""The officer's page claims what the audit showed, and no more."""

from pathlib import Path

import pytest

import raytab
from raytab.attacks.registry import BUILT_IN
from raytab.metrics.doubts import failed_attack_doubts
from raytab.metrics.verdict import Budget
from raytab.report import write_report
from raytab.report.names import attack_title
from raytab.report.officer import officer_page
from raytab.support.folders import Folder
from tests.report.results import changed, crowded, failed
from tests.samples import patients


def outcomes(result):
    return {line.title: (line.outcome, line.remark) for line in officer_page(result).risks}


def test_every_attack_has_a_plain_name_of_its_own():
    titles = {attack_title(name) for name in BUILT_IN}
    assert len(titles) == len(BUILT_IN) and not any("_" in title or title in BUILT_IN for title in titles)


def test_the_first_page_has_no_attacks_code():
    page = officer_page(changed(verdict="pass", doubts=failed_attack_doubts({"gen_lra_k200": "why"})))
    assert "“influence on 200 nearby rows” failed" in page.decision and "dcr" not in page.headline


def test_each_risk_is_over_budget_without_a_limit_or_not_measured():
    assert outcomes(failed()) == {
        "Membership": ("Over budget", "a leak was found"),
        "Singling out": ("No limit set", "a leak was found"),
        "Linkability": ("Not measured", ""),
        "Inference": ("Not measured", ""),
    }
    assert "appear in the release: 80." in officer_page(failed()).sections["Who is at risk, and through which columns"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"subgroup": "target 2"}, ("Over budget", "for some people")),
        ({"opposite": True}, ("Over budget", "by reversing an attack")),
        ({"shift_reach": 1.0}, ("Not settled", "a leak, or unlike real tables")),
    ],
)
def test_the_worst_finding_decides_a_line_even_if_everyone_together_is_within_the_budget(fields, expected):
    leak = failed().findings[0]
    harmless = leak.model_copy(update={"estimate": 0.5, "low": 0.45, "high": 0.55})
    assert outcomes(changed(risks={}, findings=(harmless, leak.model_copy(update=fields))))["Membership"] == expected


def test_a_pass_owns_up_to_leaks_and_to_risks_that_it_does_not_cover():
    decision = officer_page(changed(verdict="pass", doubts=(), budget=Budget(max_risk=0.999))).decision
    assert all(part in decision for part in ("no proof", "A leak was found all the same", "does not cover"))


def test_no_gap_or_risk_is_dropped_for_space():
    page = officer_page(crowded("W" * 200))
    gaps = page.sections["What was not tested"]
    assert all(part in gaps for part in ("the model itself", "attacks that failed (1)", "ignored columns (300)"))
    assert "2 more risks, 2 of them over budget" in page.scale and "tightened" in page.scale


def test_a_run_from_the_last_release_has_no_date_digest_or_place_to_sign(tmp_path):
    write_report(raytab.Result.load(Path(__file__).parents[1] / "format_1/run"), Folder.at(tmp_path))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("unrecorded date", "before raytab recorded files", "clears no file"))
    assert "Signature" not in page


def test_a_comparison_claims_a_difference_only_if_the_bounds_are_apart(tmp_path):
    def with_auc(low, high):
        return changed(
            worst_case=failed().worst_case.model_copy(update={"auc": (low + high) / 2, "auc_ci": (low, high)})
        )

    comparison = raytab.compare([with_auc(0.7, 0.8), with_auc(0.5, 0.6), with_auc(0.6, 0.71)], out=tmp_path)
    page = (tmp_path / "compare.md").read_text(encoding="utf-8")
    assert "Result 2 reveals less" in page and "Results 3 and 1 have overlapping bounds" in page
    assert comparison.warnings == ()


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"budget": Budget(max_auc=0.9)}, "different budgets"),
        ({"attacks": {}}, "different attacks"),
        ({"unit": "person"}, "different units"),
        ({"forms": {"age": "absent"}}, "what was dropped"),
    ],
)
def test_a_comparison_warns_of_results_that_are_not_alike(fields, warning):
    [found] = raytab.compare([failed(), changed(**fields)]).warnings
    assert warning in found


def test_a_pass_on_narrowed_risks_says_what_was_tried():
    tables = [patients(120, seed)[["age", "weight", "ward"]] for seed in range(3)]
    narrowed = {"inference": {"secret": "ward", "known": "age"}, "linkability": {"link": "weight"}}
    quick = {"attacks": "dcr", "risks": list(narrowed), "quality": False}
    result = raytab.audit(*tables, max_auc=0.8, settings=quick | {"risk_settings": narrowed})
    reasons = " ".join(result.reasons)
    assert result.verdict == "pass" and "only with 'ward' as secret and with 'age' as known" in reasons
    assert "only between 'weight' on one side and the rest" in reasons
    assert "other than those named" in officer_page(result).sections["What was not tested"]
    assert "other than those named" not in officer_page(failed()).sections["What was not tested"]


def test_a_users_own_report_md_stays_and_raytabs_is_replaced(tmp_path, caplog):
    summary = tmp_path / "report.md"
    for before, stays in (("## raytab: Pass", False), ("my notes", True)):
        summary.write_text(before)
        write_report(failed(), Folder.at(tmp_path))
        assert (summary.read_text(encoding="utf-8") == before) == ("is not raytab's" in caplog.text) == stays
