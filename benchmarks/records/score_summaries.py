"""Small summaries of one trial's scores, from which a report is drawn without the store."""

from typing import Any

import numpy as np

from occbench.benchmarks.outcome import Outcome, Scores
from occbench.benchmarks.records.run_json import Histogram

HISTOGRAM_BINS = 40
PERIODS = 20
FEWEST_IN_A_PERIOD = 20


def summarise(outcome: Outcome, threshold: float, *, is_in_time_order: bool) -> dict[str, Any]:
    """Return the fields of a `ConfigRecord` that describe its first repeat."""
    normal = outcome.test.normal
    periods = min(PERIODS, len(normal) // FEWEST_IN_A_PERIOD) * is_in_time_order
    runs = np.array_split(normal < threshold, periods) if periods > 1 else []
    return {
        "histogram": _histogram(outcome.test, threshold),
        "loss_curve": [float(f"{loss:.5g}") for loss in outcome.loss_curve if np.isfinite(loss)],
        "false_alarms_over_time": [round(float(run.mean()), 4) for run in runs],
    }


def _histogram(test: Scores, threshold: float) -> Histogram:
    classes = test.normal, test.anomalous
    normal_ends, anomalous_ends = (np.quantile(scores, [0.01, 0.99]) for scores in classes)
    low, high = min(normal_ends[0], threshold), max(normal_ends[1], threshold)
    # Remote anomalies must not squeeze the normal rows into one bin.
    low = max(min(low, anomalous_ends[0]), low - 4 * (high - low)) if high > low else low - 1
    margin = 0.02 * (high - low)
    edges = np.linspace(low - margin, high + margin, HISTOGRAM_BINS + 1)
    normal, anomalous = (
        np.bincount(np.searchsorted(edges[1:-1], scores, "right"), minlength=HISTOGRAM_BINS)
        for scores in classes
    )
    return Histogram(
        low=edges[0],
        high=edges[-1],
        cut=threshold,
        normal=normal.tolist(),
        anomalous=anomalous.tolist(),
    )
