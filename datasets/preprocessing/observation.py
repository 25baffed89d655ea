"""What the step ``history`` finds in a log's rows: residuals, broken limits and silences."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from occbench.common.arrays import Array
from occbench.datasets.preprocessing.charts import N_CHARTS

RULES = "far below its range", "far above its range", "blank", "stuck"


@dataclass(frozen=True)
class Observation:
    """What a reference made of some rows. All but ``residuals`` are in the input's own scale."""

    residuals: Array
    """Rows × charts × sensors. Each chart's mean square is usually under 1."""
    beyond: Array
    """Rows × `RULES` × sensors: by how many half ranges a reading is past a limit, or 1 or 0."""
    silence: Array
    """The length of the silence that each row ends, or 0."""
    moved: Array
    """Rows × sensors."""
    expected: Array
    """Rows × 2 × sensors."""

    @classmethod
    def blank(cls, n_rows: int, width: int) -> Self:
        return cls(
            np.zeros((n_rows, N_CHARTS, width)),
            np.zeros((n_rows, len(RULES), width), np.float32),
            np.zeros(n_rows),
            np.zeros((n_rows, width), bool),
            np.zeros((n_rows, 2, width), np.float32),
        )

    def __getitem__(self, rows: Any) -> "Observation":
        return Observation(*(getattr(self, each.name)[rows] for each in fields(self)))

    def __setitem__(self, rows: Any, other: "Observation") -> None:
        for each in fields(self):
            getattr(self, each.name)[rows] = getattr(other, each.name)

    @cached_property
    def severity(self) -> Array:
        """Each limit that a row passes counts 1, and the log of how far."""
        is_past = self.beyond > 0
        rows = np.nonzero(is_past)[0]
        passed = 1 + np.log1p(self.beyond[is_past], dtype=np.float64)
        return np.asarray(np.bincount(rows, passed, len(is_past)) + (self.silence > 0))
