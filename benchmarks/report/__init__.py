"""One HTML page about a run, which opens offline, and its figures as PDF and PNG."""

from occbench.benchmarks.report.page import write_report

__all__ = ["write_report"]
