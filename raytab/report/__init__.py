"""Results as self-contained HTML pages, and as Markdown summaries."""

from raytab.report.page import write_report
from raytab.report.study import write_study_report

__all__ = ["write_report", "write_study_report"]
