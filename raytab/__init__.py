"""Measure how much a synthetic table, or the model behind it, reveals about its training rows."""

import importlib
from typing import TYPE_CHECKING, Any

from raytab.support.errors import InputError, RunError

if TYPE_CHECKING:
    from raytab.api import audit, run, study
    from raytab.attacks import Attack, Evidence
    from raytab.generators.external.noise_predictor import NoisePredictor
    from raytab.risks import Attempt, Risk
    from raytab.workflows.doctor.doctor import doctor
    from raytab.workflows.result import Result
    from raytab.workflows.study.result import StudyResult
    from raytab.workflows.submit.handle import Submission
    from raytab.workflows.submit.submit import submit
    from raytab.workflows.verify import Verification, verify

__all__ = [
    "Attack",
    "Attempt",
    "Evidence",
    "InputError",
    "NoisePredictor",
    "Result",
    "Risk",
    "RunError",
    "StudyResult",
    "Submission",
    "Verification",
    "audit",
    "doctor",
    "run",
    "study",
    "submit",
    "verify",
]

# Imported on first use, so that `raytab --help` and Ray's coordinator do not wait for torch.
_HOMES = {
    "Attack": "attacks",
    "Attempt": "risks",
    "Evidence": "attacks",
    "NoisePredictor": "generators.external.noise_predictor",
    "Result": "workflows.result",
    "Risk": "risks",
    "StudyResult": "workflows.study.result",
    "Submission": "workflows.submit.handle",
    "Verification": "workflows.verify",
    "audit": "api",
    "doctor": "workflows.doctor.doctor",
    "run": "api",
    "study": "api",
    "submit": "workflows.submit.submit",
    "verify": "workflows.verify",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'raytab' has no attribute '{name}'")
    return getattr(importlib.import_module(f"raytab.{_HOMES[name]}"), name)
