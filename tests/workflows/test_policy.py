import pytest

from raytab import InputError
from raytab.support.settings import merge
from raytab.workflows.policy import audit_job, read_policy
from raytab.workflows.settings import AuditJob

POLICY = """
budget: {max_auc: 0.6, max_tpr: 0.25@0.1}
data: {group: patient, types: {zip.code: category}, decimal: ","}
generator: smote
seed: 3
link: [[age, sex]]
"""


@pytest.fixture
def policy(tmp_path):
    def write(text=POLICY):
        (tmp_path / "policy.yaml").write_text(text)
        return tmp_path / "policy.yaml"

    return write


def test_a_policy_gives_the_job_that_its_keys_would(policy):
    job, read = audit_job({}, policy())
    assert (job.budget.max_tpr, job.data.types, job.generator.name) == ((0.25, 0.1), {"zip.code": "category"}, "smote")
    assert job == AuditJob.parse(merge({}, read.settings)) and job.link == (("age", "sex"),)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("budget.max_auc", 0.6),
        ("budget.max_auc", 0.55),
        ("budget.max_tpr", "0.2@0.1"),
        ("budget.max_risk", 0.1),
        ("attacks", ["default", "ensemble"]),
        ("max_rows", 50_000),
        ("data.group", "patient"),
        ("data.encoding", "cp1252"),
        ("quality", False),
    ],
)
def test_a_flag_may_tighten_or_repeat_it(policy, key, value):
    job, read = audit_job({key: value}, policy())
    assert job == AuditJob.parse(merge(read.settings, {key: value}))


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("budget.max_auc", 0.61),
        ("budget.max_auc", None),
        ("budget.max_tpr", "0.3@0.1"),
        ("budget.max_tpr", "0.25@0.01"),
        ("attacks", ["dcr"]),
        ("attack_settings", {"dpi_k5": {"k": 1}}),
        ("risks", []),
        ("secret", ["age"]),
        ("max_rows", 100),
        ("seed", 4),
        ("shadows", 0),
        ("generator", None),
        ("data.ignore", ["income"]),
        ("data.types", {"income": "id"}),
        ("data.forms", {"income": "bands"}),
        ("data.group", None),
        ("data.decimal", "."),
    ],
)
def test_a_flag_cannot_loosen_it(policy, key, value):
    with pytest.raises(InputError, match=f"^{key}: this could loosen the policy"):
        audit_job({key: value}, policy())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold"),
        ("seed: 1", "sets no budget"),
        ("max_auc: 0.6", "belongs under `budget:`"),
        ("budget: {max_acu: 0.6}", "Did you mean 'max_auc'"),
        ("budget: {max_auc: 0.6, max_risk: }", "max_risk has no value"),
        ("budget: {max_risk: 0.1}\nbudget: {max_auc: 0.6}", "line 2 repeats the key 'budget'"),
    ],
)
def test_a_policy_that_would_lose_a_limit_is_refused(policy, text, message):
    with pytest.raises(InputError, match=f"policy.yaml.*{message}"):
        read_policy(policy(text))


def test_a_policy_may_extend_another_and_use_dotted_keys(policy):
    policy().rename(policy().with_name("base.yaml"))
    job, _ = audit_job({}, policy("extends: base.yaml\nbudget.max_risk: 0.2"))
    assert (job.budget.max_auc, job.budget.max_risk) == (0.6, 0.2)
