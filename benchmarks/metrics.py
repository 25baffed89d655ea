"""Measures of quality, as pure functions of stored scores. An alarm is a score below the cut."""

from dataclasses import dataclass

import numpy as np

from occbench.benchmarks.records.outcome import Outcome, Scores
from occbench.common.names import suggestion
from occbench.detectors.thresholds import Threshold


@dataclass(frozen=True)
class Metric:
    title: str
    higher_is_better: bool = True
    needs_threshold: bool = True
    largest: float | None = 1


METRICS = {
    "macro_f1": Metric("macro-F1"),
    "roc_auc": Metric("ROC-AUC", needs_threshold=False),
    "average_precision": Metric("average precision", needs_threshold=False),
    "false_alarm_rate": Metric("false-alarm rate", higher_is_better=False),
    "detection_rate": Metric("detection rate"),
    "balanced_macro_f1": Metric("macro-F1 with the classes weighted equally"),
    "accuracy": Metric("accuracy"),
    "fit_seconds": Metric(
        "fit time in seconds", higher_is_better=False, needs_threshold=False, largest=None
    ),
}
Mix = tuple[float, float]
"""The weights of the normal and the anomalous class. By default, their numbers of rows."""


def check_metric(name: str) -> str:
    if (spelled := name.lower().replace("-", "_")) not in METRICS:
        raise ValueError(f"there is no metric {name!r}{suggestion(name, METRICS)}")
    return spelled


def measure(
    outcome: Outcome, scores: Scores, rule: Threshold, mix: Mix | None = None
) -> dict[str, float]:
    """Return every metric, for the outcome's test scores or its validation scores."""
    cut = outcome.calibration.cut(rule)
    return (
        at_cut(scores, cut, mix) | over_all_cuts(scores, mix) | {"fit_seconds": outcome.fit_seconds}
    )


def at_cut(scores: Scores, cut: float, mix: Mix | None = None) -> dict[str, float]:
    n_normal, n_anomalous = mix or (len(scores.normal), len(scores.anomalous))
    false_alarms = np.count_nonzero(scores.normal < cut) / len(scores.normal)
    detections = np.count_nonzero(scores.anomalous < cut) / len(scores.anomalous)
    right = n_normal * (1 - false_alarms) + n_anomalous * detections
    return {
        "macro_f1": _macro_f1(false_alarms, detections, n_normal, n_anomalous),
        "false_alarm_rate": false_alarms,
        "detection_rate": detections,
        "balanced_macro_f1": _macro_f1(false_alarms, detections, 1, 1),
        "accuracy": right / (n_normal + n_anomalous),
    }


def over_all_cuts(scores: Scores, mix: Mix | None = None) -> dict[str, float]:
    """As scikit-learn defines them, but counted per distinct score, which is much quicker."""
    n_normal, n_anomalous = mix or (len(scores.normal), len(scores.anomalous))
    normal = np.sort(scores.normal)
    levels, counts = np.unique(scores.anomalous, return_counts=True)
    shares = counts / counts.sum()
    below, up_to = (np.searchsorted(normal, levels, s) / len(normal) for s in ("left", "right"))
    caught = n_anomalous * np.cumsum(shares)
    return {
        "roc_auc": float(1 - shares @ (below + up_to) / 2),
        "average_precision": float(shares @ (caught / (caught + n_normal * up_to))),
    }


def _macro_f1(false_alarms: float, detections: float, n_normal: float, n_anomalous: float) -> float:
    errors = n_normal * false_alarms + n_anomalous * (1 - detections)
    hits = n_normal * (1 - false_alarms), n_anomalous * detections
    return sum(2 * right / (2 * right + errors) for right in hits) / 2
