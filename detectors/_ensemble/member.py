"""What the ensemble asks of a member."""

from collections.abc import Sequence
from typing import Protocol

from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import Array


class Member(Protocol):
    """A fitted member. Its ``fit`` also returns the sample's leave-one-out anomaly scores."""

    @property
    def weights(self) -> Sequence[float]:
        """One for each of the anomaly scores that it gives."""

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        """Return an array of weights × rows. Higher is more anomalous."""

    def attribution(self, rows: ScaledRows) -> Array:
        """Return an array of rows × columns, in proportion to each column's part in the score."""
