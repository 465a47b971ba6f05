"""A run as one HTML page that works offline."""

from langgraph_eom.report.heldout import record_test
from langgraph_eom.report.page import write_report

__all__ = ["record_test", "write_report"]
