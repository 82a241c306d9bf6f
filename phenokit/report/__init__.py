"""What people read: the report of a run, one patient's explanation, and the sheet for chart review.

The report's plots come as matplotlib figures from ``phenokit.report.plots``.
"""

from phenokit.report.explanation import Explanation, explain
from phenokit.report.page import write_report

__all__ = ["Explanation", "explain", "write_report"]
