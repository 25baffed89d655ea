"""`report`: a finished run as a page."""

from pathlib import Path

from occbench.benchmarks.records.outputs import REPORT, check_outputs
from occbench.benchmarks.report import tables
from occbench.benchmarks.views import Ranking, Results


def report(
    results: Results | str | Path, reference: str | None = None, metric: str | None = None
) -> Path:
    """Rewrite a run's tables, write report.html and its figures, and return the page's path.

    With a ``metric``, also write figures/critical-difference-METRIC.pdf and .png.
    """
    from occbench.benchmarks.report.page import write_report  # Matplotlib is slow to load.

    results = Results.of(results)
    if metric and min(Ranking.of(results, metric).parts[0].mean.shape) < 2:
        raise ValueError("a diagram of mean ranks needs several scenarios and several detectors")
    check_outputs(results.folder, [REPORT])  # Before the tables change.
    tables.save_tables(results, reference)
    return write_report(results, reference, metric)
