"""What a release reveals about a person: singling out, linkability and inference."""

from raytab.metrics.risks.attempts import Attempt
from raytab.risks.base import Risk

__all__ = ["Attempt", "Risk"]
