"""What comes back from a trial."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from occbench.common.true_runs import true_runs
from occbench.detectors._numerics.rows import Array
from occbench.detectors.thresholds import Calibration, Threshold
from occbench.splitting.jackknife_blocks import Blocks
from occbench.splitting.timeline import ANOMALOUS, NORMAL


@dataclass(frozen=True)
class Scores:
    """Raw scores, in the order of the rows. Higher is more normal."""

    normal: Array
    anomalous: Array
    timeline: Array | None = None
    """For rows in time order, how the two classes interleave. See `splitting.timeline`."""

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
