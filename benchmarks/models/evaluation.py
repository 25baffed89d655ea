"""How a model did on rows whose classes are known."""

import warnings
from dataclasses import dataclass

import numpy as np

from occbench.benchmarks.metrics import METRICS, at_threshold, threshold_free
from occbench.benchmarks.outcome import Scores
from occbench.datasets.dataset import Classes, members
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
    figures: dict[str, float]
    """By the metrics' names. Rows of one class give only that class's rate."""

    def __str__(self) -> str:
        lines = [
            f"  {METRICS[name].title:<18}{figure:{SHOWN[name]}}"
            for name, figure in self.figures.items()
        ]
        heading = f"On {self.n_normal:,} normal and {self.n_anomalous:,} anomalous rows:"
        return "\n".join([heading, *lines])


@dataclass(frozen=True)
class Tally:
    rows: int
    alarms: int
    performance: Evaluation | None = None
    """Against the rows' labels, if those were named."""
    unit: str = "rows"

    def __str__(self) -> str:
        share = self.alarms / max(self.rows, 1)
        return f"{self.alarms:,} of {self.rows:,} {self.unit} ({share:.1%}) are alarms."


def sides(labels: Array, normal: Classes, anomalous: Classes) -> tuple[Array, Array]:
    """Say which rows are normal and which anomalous. One with no label is neither."""
    is_normal, is_anomalous = (members(labels, c, must_exist=False) for c in (normal, anomalous))
    if (both := is_normal & is_anomalous).any():
        raise ValueError(f"the class {labels[both][0]} is both normal and anomalous")
    is_other = ~is_normal & ~is_anomalous & (labels != "")
    return (
        is_other if normal == "rest" else is_normal,
        is_other if anomalous == "rest" else is_anomalous,
    )


def measure(
    scores: Array, cut: float, labels: Array, normal: Classes, anomalous: Classes
) -> Evaluation:
    classes = np.unique(labels[labels != ""])
    for wanted in (each for side in (normal, anomalous) if side != "rest" for each in side):
        if len(classes) and not members(classes, [wanted], must_exist=False).any():
            message = f"No row has the label {wanted!r}; the labels are {some(list(classes), 30)}."
            warnings.warn(message, stacklevel=2)
    both = Scores(*(scores[side] for side in sides(labels, normal, anomalous)))
    present = {"false_alarm_rate": both.normal, "detection_rate": both.anomalous}
    figures = {name: float(np.mean(each < cut)) for name, each in present.items() if len(each)}
    if len(figures) == 2:
        every = at_threshold(both, cut) | threshold_free(both)
        figures = {name: every[name] for name in SHOWN}
    return Evaluation(len(both.normal), len(both.anomalous), figures)
