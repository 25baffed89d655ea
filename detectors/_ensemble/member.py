"""What the ensemble asks of a member."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import Array


class Member(Protocol):
    """A fitted member. Its ``fit`` also returns the sample's leave-one-out anomaly scores.

    One that should only rank rows has a ``least_p``, below which its p-values do not fall.
    """

    @property
    def weights(self) -> Sequence[float]:
        """One for each of the anomaly scores that it gives."""

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        """Return an array of weights × rows. Higher is more anomalous."""

    def attribution(self, rows: ScaledRows) -> Array:
        """Return an array of rows × columns, in proportion to each column's part in the score."""


MemberFit = Callable[[ScaledRows, np.random.Generator], tuple[Member, Array]]
