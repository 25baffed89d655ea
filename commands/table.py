"""`table`: show a finished run again, with no refit."""

from pathlib import Path
from typing import Any

from occbench.benchmarks.report import tables
from occbench.benchmarks.views import Ranking, Results
from occbench.detectors.thresholds import Threshold, check_rule

Run = Results | str | Path


def table(
    results: Run,
    metric: str | None = None,
    *,
    form: tables.Format = "markdown",
    threshold: Threshold | None = None,
    beside: Run | None = None,
    reference: str | None = None,
    detectors: Any = None,
    finished: bool = False,
    candidates: bool = False,
    **style: Any,
) -> str:
    """Return a run's tables as text.

    Parameters
    ----------
    results
        `Results`, or their folder.
    metric, reference, detectors, finished
        As for `Ranking.of`.
    form
        "markdown", "latex", "csv" or "html".
    threshold
        Measure the stored scores again, under this rule.
    beside
        Another run to set beside this one.
    candidates
        Show every candidate of each hyperparameter search instead.
    style
        Any of ``decimals``, ``percent``, ``transpose``, ``ranks``, ``math`` and LaTeX's ``label``.
    """

    def measured(run: Run) -> Results:
        found = Results.of(run)
        if threshold is None:
            return found
        return found.at_threshold(check_rule(threshold, has_labels=True))

    own = Ranking.of(
        measured(results), metric, reference=reference, detectors=detectors, finished=finished
    )
    if candidates:
        return tables.candidate_document(own, form, tables.TableStyle(**style))
    other = Ranking.of(measured(beside), own.metric_name) if beside else None
    return tables.document(own, form, other, tables.TableStyle(**style))
