"""Risks measured on small tables, without the membership attacks."""

from raytab.engine.lab import LocalLab
from raytab.workflows.audit.prepare import audit_sources, prepare_audit
from raytab.workflows.risks import assess_risks, risk_evidence
from raytab.workflows.settings import AuditJob
from tests.samples import patients

TRAIN, HOLDOUT, REFERENCE, FRESH = (patients(400, seed) for seed in range(4))


def case_of(synthetic, train=TRAIN, holdout=HOLDOUT, reference=REFERENCE, **settings):
    return prepare_audit(AuditJob.parse(settings), audit_sources(train, holdout, synthetic, reference))


def evidence_of(*tables, **settings):
    case = case_of(*tables, **settings)
    return risk_evidence(case, case.targets[0], case.targets[0].synthetic), case.candidates.is_member


def assess_case(case):
    return assess_risks(case, [case.targets[0].synthetic], "row", LocalLab(store=None))


def risks_of(*tables, **settings):
    risks = assess_case(case_of(*tables, **settings))
    assert risks.failed == {}
    return risks.measured


def shuffled(frame, *columns, seed=0):
    """The frame with these columns moved, together, to other rows."""
    moved = frame[list(columns)].sample(frac=1, random_state=seed).set_axis(frame.index)
    return frame.assign(**moved)
