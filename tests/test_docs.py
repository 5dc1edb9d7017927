"""The docs' example attack runs, and their tables name what exists."""

import re
from pathlib import Path

import raytab
from raytab.attacks.registry import BUILT_IN
from tests.samples import patients

ROOT = Path(__file__).parents[1]
ATTACKS = (ROOT / "docs/attacks.md").read_text(encoding="utf-8")


def test_the_example_attack_finds_a_copy_and_not_fresh_rows(tmp_path, monkeypatch):
    (tmp_path / "my_module.py").write_text(re.search(r"```python\n(.*?)```", ATTACKS, re.DOTALL)[1])
    monkeypatch.syspath_prepend(tmp_path)
    train, holdout, fresh = (patients(400, seed) for seed in range(3))
    settings = {"attacks": ["my_module:SharedValues"], "quality": False}
    verdicts = [raytab.audit(train, holdout, rows, max_auc=0.6, settings=settings).verdict for rows in (train, fresh)]
    assert verdicts == ["fail", "pass"]


def test_every_attack_is_documented():
    assert not [name for name in BUILT_IN if f"`{name}`" not in ATTACKS]


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
