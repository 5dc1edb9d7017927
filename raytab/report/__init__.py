"""Results as one self-contained HTML page."""

from raytab.report.page import write_report

__all__ = ["write_report"]
