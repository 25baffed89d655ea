"""`report` and `scores`: a finished run as a page, or as raw scores."""

from pathlib import Path

import pandas as pd

from occbench.benchmarks.records.outputs import REPORT, check_outputs
from occbench.benchmarks.report import tables
from occbench.benchmarks.views import Ranking, Results
from occbench.common.spreadsheets import csv_text
from occbench.common.writing import replacing

Run = Results | str | Path


def report(results: Run, reference: str | None = None, metric: str | None = None) -> Path:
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


def scores(
    results: Run,
    out: str | Path | None = None,
    *,
    scenario: str | None = None,
    detector: str | None = None,
    repeat: int | None = None,
) -> pd.DataFrame:
    """Return what `Results.scores` does, and write it to ``out``: a new .csv or .parquet file."""
    if not out:
        return Results.of(results).scores(scenario, detector, repeat)
    out = Path(out)
    if out.suffix not in (".csv", ".parquet"):
        raise ValueError(f"{out} must end in .csv or .parquet")
    if out.resolve().exists():
        raise ValueError(f"{out} exists already; remove it, or give --out another name")
    frame = Results.of(results).scores(scenario, detector, repeat)
    with replacing(out, lambda _: False, "a file") as partial:
        if out.suffix == ".csv":
            partial.write_bytes(csv_text(frame).encode())
        else:
            frame.astype(dict.fromkeys(frame.select_dtypes(object), str)).to_parquet(partial)
    return frame
