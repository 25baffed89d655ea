"""A mean over repeats, with all the sampling behind it. Every interval and paired t-test is here.

Its variance has a part from the repeats and a part from each sample of rows that they share.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from occbench.benchmarks.metrics import METRICS
from occbench.benchmarks.records.jackknife import Jackknife
from occbench.benchmarks.splitting.split import is_fixed
from occbench.datasets.dataset import SplitKind
from occbench.detectors._numerics.rows import Array

LEVEL = 0.95
FEWEST_BLOCKS = 1.5  # Below this, one block all but is the sample, and nothing shows its variance.
_CLASSES = {  # The metrics that do not measure both.
    "detection_rate": ("anomalous",),
    "false_alarm_rate": ("normal",),
    "fit_seconds": (),
    "score_seconds": (),
}


@dataclass(frozen=True, eq=False)
class Estimate:
    values: Array
    """One for each repeat."""
    overlap: float
    """The share of the repeats' variance that more repeats cannot remove.

    Drawn splits overlap, which Nadeau and Bengio allow for by the ratio of test to training rows.
    That counts the test rows' sampling, but little of the training rows', which get as much again.
    """
    deviations: Array
    """The jackknife's, in a row each for the anomalies, the normal rows and the threshold."""
    n_blocks: Array
    """Of the anomalies, and of the normal rows."""
    n_units: float
    """The rows, subjects or incidents in the smaller class that the metric depends on."""
    bounds: tuple[float, float]
    """The least and the most that the metric can be."""

    @classmethod
    def of(
        cls,
        runs: pd.DataFrame,
        name: str,
        jackknife: Jackknife | None,
        split: SplitKind,
        train_fraction: float,
        copies: float = 1,
    ) -> Self | None:
        """From a cell's runs, by the named metric. None if some sampling cannot be counted.

        Repeats redraw the same few rows if those have ``copies``, so each distinct one counts once.
        """
        values = runs[name].to_numpy(dtype=float)
        if jackknife is None or not jackknife.knows(name):
            return None
        if name in jackknife.uncounted or np.isnan(values).any():
            return None
        tested = [getattr(jackknife, each) for each in _CLASSES.get(name, ("anomalous", "normal"))]
        if any(sample.n_blocks < FEWEST_BLOCKS for sample in tested):
            return None
        ratio = runs["n_test_normal"].sum() / runs["n_train"].sum()
        # A limit on training rows makes the splits overlap no more. A fifth may set the threshold.
        uncapped = (1 - train_fraction) / (0.8 * train_fraction)
        deviations = np.array([sample.by_block(name) for sample in jackknife.samples])
        deviations[1] *= math.sqrt(1 + ratio)  # The same allowance for a fixed split's training.
        return cls(
            values,
            0 if is_fixed(split) else 2 * min(ratio, uncapped) * copies,
            deviations,
            np.array([max(sample.n_blocks, FEWEST_BLOCKS) for sample in jackknife.samples[:2]]),
            min((sample.n_units for sample in tested), default=math.inf),
            jackknife.bounds.get(name) or (0, METRICS[name].largest or math.inf),
        )

    @classmethod
    def weighted(cls, parts: Sequence["Estimate"], weights: Sequence[float]) -> Self:
        """A difference or an average. Parts may share rows, so they are summed block by block."""
        return cls(
            np.tensordot(weights, [part.values for part in parts], 1).round(12),
            max(part.overlap for part in parts),
            np.tensordot(weights, [part.deviations for part in parts], 1),
            np.min([part.n_blocks for part in parts], axis=0),
            min(part.n_units for part in parts) / max(map(abs, weights)),
            (min(part.bounds[0] for part in parts), max(part.bounds[1] for part in parts)),
        )

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    def interval(self, repeats: int | None = None) -> tuple[float, float]:
        """The 95% interval, or what it would be after this many repeats."""
        variance, freedom = self._variance(repeats or len(self.values))
        margin = stats.t.ppf((1 + LEVEL) / 2, freedom) * math.sqrt(variance)
        least, most = self.bounds
        if not least - 1e-9 <= self.mean <= most + 1e-9:  # Those of a plug-in's metric can fail.
            return self.mean - margin, self.mean + margin
        if most == math.inf:
            return max(least, self.mean - margin), self.mean + margin
        weight = stats.norm.ppf((1 + LEVEL) / 2) ** 2 / self.n_units
        rooms = self.mean - least, most - self.mean
        down, up = (_wilson_reach(room, margin**2, weight) for room in rooms)
        return self.mean - down, self.mean + up

    def p_value(self) -> float:
        """Two-sided, for a true mean of zero."""
        if not self.mean:
            return 1.0
        variance, freedom = self._variance(len(self.values))
        # As in McNemar's test, the variance is about zero and not about the mean. Otherwise three
        # anomalies that happen to agree would be proof.
        error = math.sqrt(variance + self.mean**2 / self.n_units)
        return float(2 * stats.t.sf(abs(self.mean) / error, freedom)) if error else 0.0

    def _variance(self, repeats: int) -> tuple[float, float]:
        """With its degrees of freedom, by Welch and Satterthwaite's rule."""
        anomalous, normal, threshold = np.square(self.deviations).sum(axis=1)
        spread = self.values.var(ddof=1) * (1 / repeats + self.overlap)
        parts = np.array([spread, anomalous, normal + threshold])
        freedoms = np.array([repeats, *self.n_blocks]) - 1
        if self.overlap:  # Drawing a few subjects again and again adds no knowledge.
            freedoms[0] = min(freedoms[0], freedoms[2])
        if not (total := parts.sum()):
            return 0.0, freedoms[1:].min()
        return float(total), float(1 / ((parts / total) ** 2 / freedoms).sum())


def _wilson_reach(room: float, squared_margin: float, weight: float) -> float:
    """How far an interval reaches towards a bound that lies ``room`` from the mean.

    For a true mean d nearer to it, a share d/room of the rows must be at the bound, and they add
    their own variance. So d² = (1 − d/room)·(squared_margin + weight·d·room). For a rate this is
    Wilson's interval: catching 20 anomalies of 20 does not show that none is ever missed.
    """
    if room <= 0:
        return 0.0
    half = (weight * room - squared_margin / room) / 2
    return (half + math.sqrt(half**2 + (1 + weight) * squared_margin)) / (1 + weight)
