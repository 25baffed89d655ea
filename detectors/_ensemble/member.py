"""What the ensemble asks of a member."""

from collections.abc import Sequence
from typing import Protocol

from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors._numerics.rows import Array


class Member(Protocol):
    """A fitted member. Its ``fit`` returns it with the sample's oddness, each row as if unseen."""

    @property
    def weights(self) -> Sequence[float]:
        """One for each series of scores that it gives."""

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        """Return a row of scores for each series. Higher is odder."""

    def attribution(self, rows: ScaledRows) -> Array:
        """Return numbers shaped like the given rows, in proportion to each column's part."""
