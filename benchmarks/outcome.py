"""What comes back from a trial: its scores, and for a log their order in time."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from occbench.common.arrays import Array, true_runs
from occbench.datasets.dataset import Dependence, RowMetadata
from occbench.detectors.thresholds import Calibration, Threshold
from occbench.splitting.jackknife_blocks import Blocks

NORMAL, ANOMALOUS, GAP = range(3)
"""What a timeline is made of. A gap is one or more normal rows that were not scored."""


@dataclass(frozen=True)
class Scores:
    """Raw scores, in the order of the rows. Higher is more normal."""

    normal: Array
    anomalous: Array
    timeline: Array | None = None
    """For rows in time order, how the two classes interleave. See `timeline`."""

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.normal), len(self.anomalous)

    @property
    def joined(self) -> Array:
        return np.concatenate([self.normal, self.anomalous])

    @property
    def n_incidents(self) -> int | None:
        return None if self.timeline is None else len(true_runs(self.timeline == ANOMALOUS)[0])

    def in_time_order(self) -> tuple[Array, Array]:
        """Return the labels and the scores along the timeline. A gap is normal, and scores NaN."""
        assert self.timeline is not None
        is_anomalous, scores = self.timeline == ANOMALOUS, np.full(len(self.timeline), np.nan)
        scores[self.timeline == NORMAL], scores[is_anomalous] = self.normal, self.anomalous
        return is_anomalous, scores


@dataclass(frozen=True)
class Outcome:
    test: Scores
    validation: Scores
    calibration: Calibration
    n_train: int
    """The rows that the detector was given."""
    fit_seconds: float
    """Processor time, which other work on the machine barely moves; likewise ``score_seconds``."""
    score_seconds: float
    normal_duplicates: int
    """How many normal test rows equal a training row; likewise ``anomalous_duplicates``."""
    anomalous_duplicates: int
    warnings: str = ""
    n_calibration: int | None = None
    """The rows whose scores set the threshold. None where ``n_train`` counts them too."""
    normal_share: float | None = None
    """If too few anomalies could be mixed in, the smaller share of the normal rows that trained."""
    contamination: float | None = None
    """The share of the training rows that really were anomalies."""
    loss_curve: list[float] = field(default_factory=list)
    blocks: tuple[Blocks, Blocks] | None = None
    """Of the normal test rows, and of the anomalous ones. A store of format 1 has none."""
    is_transductive: bool = False
    """Whether a test row's score was seen to depend on the other test rows."""
    inputs: dict[str, str] = field(default_factory=dict, compare=False)
    """What a third-party detector was seen to load, with the hash of each."""
    run_id: str | None = None
    """For such a detector, which run fitted it. Empty if no later run may reuse it."""

    @property
    def holds_out(self) -> bool:
        return len(self.calibration.held_out) > 0

    def has_scores_of(self, other: "Outcome") -> bool:
        def values(outcome: Outcome) -> list[Any]:
            parts = outcome.test, outcome.validation, outcome.calibration
            return [value for part in parts for value in vars(part).values()]

        return all(map(np.array_equal, values(self), values(other)))

    def selection_scores(self, selection: str) -> Scores:
        """The scores by which a hyperparameter search chooses."""
        return self.test if selection == "test" else self.validation

    def serves(self, rule: Threshold) -> bool:
        return rule != "native" or self.calibration.boundary is not None


@dataclass(frozen=True)
class Failure:
    reason: str
    traceback: str = ""
    inputs: dict[str, str] = field(default_factory=dict, compare=False)
    """As for an `Outcome`, with any files that it lacked."""


def timeline(
    dependence: Dependence, metadata: tuple[RowMetadata, RowMetadata], scored: list[Array]
) -> Array | None:
    """Merge each class's ``scored`` rows, which the split has sorted by time, if it is ordered.

    An ordered split also tests the anomalies of the training period. Without the gaps, all of
    those would pass for one incident.
    """
    if dependence != "ordered":
        return None
    normal, anomalous = metadata
    assert normal.moments is not None and anomalous.moments is not None
    # An official training part may be another recording, whose times overlap the test's.
    is_skipped = np.full(len(normal.moments), True if normal.is_test is None else normal.is_test)
    is_skipped[scored[0]] = False
    # Where times are equal the anomalies come first, as they do in the jackknife's incidents.
    times = anomalous.moments[scored[1]], normal.moments[scored[0]], normal.moments[is_skipped]
    kinds = np.array([ANOMALOUS, NORMAL, GAP], np.uint8).repeat([len(each) for each in times])
    kinds = kinds[np.argsort(np.concatenate(times), kind="stable")]
    return kinds[(kinds != GAP) | (np.diff(kinds, prepend=GAP) != 0)]
