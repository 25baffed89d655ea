"""How a model did on rows whose classes are known."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from occbench.benchmarks.analysis.wording import counted
from occbench.benchmarks.metrics import METRICS, at_threshold, threshold_free
from occbench.benchmarks.outcome import Scores
from occbench.datasets.dataset import Classes, members, sides
from occbench.datasets.spelling import some
from occbench.detectors._numerics.rows import Array

SHOWN = {
    "detection_rate": ".1%",
    "false_alarm_rate": ".1%",
    "precision": ".1%",
    "macro_f1": ".3f",
    "roc_auc": ".3f",
}


@dataclass(frozen=True)
class Evaluation:
    n_normal: int
    n_anomalous: int
    metrics: dict[str, float]
    """By the metrics' names. Rows of one class give only that class's rate."""
    unit: str = "row"

    def __str__(self) -> str:
        lines = [
            f"  {METRICS[name].title:<18}{value:{SHOWN[name]}}"
            for name, value in self.metrics.items()
        ]
        heading = f"On {self.n_normal:,} normal and {self.n_anomalous:,} anomalous {self.unit}s:"
        return "\n".join([heading, *lines])


@dataclass(frozen=True)
class Tally:
    """How many ``rows`` were scored, how many were ``alarms``, and any ``performance``.

    For a log it has the number of ``incidents``. ``report`` is the page, if one was written.
    """

    rows: int
    alarms: int
    performance: Evaluation | None = None
    unit: str = "row"
    incidents: int | None = None
    report: Path | None = None

    def __str__(self) -> str:
        share = self.alarms / max(self.rows, 1)
        grouped = (
            f", in {counted(self.incidents, 'incident', 'incidents')}" if self.incidents else ""
        )
        return f"{self.alarms:,} of {self.rows:,} {self.unit}s ({share:.1%}) are alarms{grouped}."


def measure(
    scores: Array, threshold: float, labels: Array, normal: Classes, anomalous: Classes, unit: str
) -> Evaluation:
    classes = np.unique(labels[labels != ""])
    if not len(classes):
        warnings.warn("Nothing has a label, so the model cannot be measured.", stacklevel=2)
    for wanted in (each for side in (normal, anomalous) if side != "rest" for each in side):
        if len(classes) and not members(classes, [wanted], must_exist=False).any():
            message = f"No row has the label {wanted!r}; the labels are {some(list(classes), 30)}."
            warnings.warn(message, stacklevel=2)
    both = Scores(*(scores[side] for side in sides(labels, normal, anomalous)))
    present = {"false_alarm_rate": both.normal, "detection_rate": both.anomalous}
    metrics = {
        name: float(np.mean(each < threshold)) for name, each in present.items() if len(each)
    }
    if len(metrics) == 2:
        every = at_threshold(both, threshold) | threshold_free(both)
        metrics = {name: every[name] for name in SHOWN}
    return Evaluation(len(both.normal), len(both.anomalous), metrics, unit)
