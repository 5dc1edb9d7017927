"""Measure how much a synthetic table, or the model behind it, reveals about its training rows."""

import importlib
from typing import TYPE_CHECKING, Any

from raytab.support.errors import InputError, RunError

if TYPE_CHECKING:
    from raytab.api import audit, compare, run, screen, study
    from raytab.attacks import Attack, Evidence
    from raytab.generators.external.noise_predictor import NoisePredictor
    from raytab.risks import Attempt, Risk
    from raytab.workflows.amend import Amended, amend
    from raytab.workflows.compare import Comparison
    from raytab.workflows.doctor.doctor import doctor
    from raytab.workflows.result import Result
    from raytab.workflows.screening import Screening
    from raytab.workflows.split import Split, split
    from raytab.workflows.study.result import StudyResult
    from raytab.workflows.submit.handle import Submission
    from raytab.workflows.submit.submit import submit
    from raytab.workflows.verify import Verification, verify

__all__ = [
    "Amended",
    "Attack",
    "Attempt",
    "Comparison",
    "Evidence",
    "InputError",
    "NoisePredictor",
    "Result",
    "Risk",
    "RunError",
    "Screening",
    "Split",
    "StudyResult",
    "Submission",
    "Verification",
    "amend",
    "audit",
    "compare",
    "doctor",
    "run",
    "screen",
    "split",
    "study",
    "submit",
    "verify",
]

# Imported on first use, so that `raytab --help` and Ray's coordinator do not wait for torch.
_HOMES = {
    "Amended": "workflows.amend",
    "Attack": "attacks",
    "Attempt": "risks",
    "Comparison": "workflows.compare",
    "Evidence": "attacks",
    "NoisePredictor": "generators.external.noise_predictor",
    "Result": "workflows.result",
    "Risk": "risks",
    "Screening": "workflows.screening",
    "Split": "workflows.split",
    "StudyResult": "workflows.study.result",
    "Submission": "workflows.submit.handle",
    "Verification": "workflows.verify",
    "amend": "workflows.amend",
    "audit": "api",
    "compare": "api",
    "doctor": "workflows.doctor.doctor",
    "run": "api",
    "screen": "api",
    "split": "workflows.split",
    "study": "api",
    "submit": "workflows.submit.submit",
    "verify": "workflows.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'raytab' has no attribute '{name}'")
    return getattr(importlib.import_module(f"raytab.{_HOMES[name]}"), name)
