"""The confidence interval of a mean over repeats, counting all the sampling behind it.

Its variance has a part from the repeats, a part from each sample of rows that they share, and a
part from any hyperparameter search.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from occbench.benchmarks.metrics import IN_TIME_ORDER, METRICS
from occbench.benchmarks.statistics.jackknife import Jackknife, Sample
from occbench.benchmarks.statistics.p_values import paired_t_test
from occbench.common.arrays import Array
from occbench.datasets.dataset import SplitKind
from occbench.detectors.thresholds import HELD_OUT_SHARE
from occbench.splitting.split import is_fixed

LEVEL = 0.95
FEWEST_BLOCKS = 1.5  # With fewer, one block is most of the sample, and gives no variance.
_CLASSES = {  # The classes that a metric depends on, where it is not both.
    "detection_rate": ("anomalous",),
    "false_alarm_rate": ("normal",),
    "fit_seconds": (),
    "score_seconds": (),
}


def why_no_variance(jackknife: Jackknife | None, metric: str) -> str | None:
    """Return "sequential", "unrecorded", "uncounted", or a class that has only one block."""
    if metric in IN_TIME_ORDER:
        return "sequential"
    if jackknife is None or not jackknife.knows(metric):
        return "unrecorded"
    if metric in jackknife.uncounted:
        return "uncounted"
    samples = _measured(jackknife, metric).items()
    return next((name for name, sample in samples if sample.n_blocks < FEWEST_BLOCKS), None)


@dataclass(frozen=True, eq=False)
class Estimate:
    values: Array
    """One for each repeat."""
    overlap: float
    """The share of the repeats' variance that more repeats cannot remove.

    Drawn splits overlap, which Nadeau and Bengio allow for by the ratio of test to training rows.
    That covers the sampling of the test rows. It is doubled, to cover that of the training rows.
    """
    deviations: Array
    """The jackknife's, in a row each for the anomalies, the normal rows and the threshold."""
    n_blocks: Array
    """Of the anomalies, and of the normal rows."""
    n_units: float
    """The rows, subjects or incidents in the smaller class that the metric depends on."""
    bounds: tuple[float, float]
    """The least and the most that the metric can be."""
    selection_variance: float = 0

    @classmethod
    def of(
        cls,
        runs: pd.DataFrame,
        name: str,
        jackknife: Jackknife | None,
        split: SplitKind,
        train_fraction: float,
        copies: float = 1,
        selection_variance: float = 0,
    ) -> Self | None:
        """From a configuration's repeats. None if one failed, or the variance is unknown."""
        values = runs[name].to_numpy(dtype=float)
        if jackknife is None or why_no_variance(jackknife, name) or np.isnan(values).any():
            return None
        ratio = runs["n_test_normal"].sum() / runs["n_train"].sum()
        # A limit on the training rows raises that ratio, but makes the splits overlap no more.
        uncapped = (1 - train_fraction) / ((1 - HELD_OUT_SHARE) * train_fraction)
        # Repeats redraw the same few rows if those have copies, so each distinct one counts once.
        overlap = 0 if is_fixed(split) else 2 * min(ratio, uncapped) * copies
        deviations = np.array([sample.by_block(name) for sample in jackknife.samples])
        deviations[1] *= math.sqrt(1 + ratio)  # The same allowance for a fixed split's training.
        return cls(
            values,
            overlap,
            deviations,
            np.array([max(sample.n_blocks, FEWEST_BLOCKS) for sample in jackknife.samples[:2]]),
            min((each.n_units for each in _measured(jackknife, name).values()), default=math.inf),
            jackknife.bounds.get(name) or (0, METRICS[name].largest or math.inf),
            selection_variance,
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
            float(np.square(weights) @ [part.selection_variance for part in parts]),
        )

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    def interval(self, repeats: int | None = None) -> tuple[float, float]:
        """The 95% interval, or what it would be after this many repeats."""
        variance, freedom = self._variance(repeats or len(self.values))
        margin = stats.t.ppf((1 + LEVEL) / 2, freedom) * math.sqrt(variance)
        least, most = self.bounds
        if not least - 1e-9 <= self.mean <= most + 1e-9:  # A plug-in's bounds are only estimates.
            return self.mean - margin, self.mean + margin
        if most == math.inf:
            return max(least, self.mean - margin), self.mean + margin
        weight = stats.norm.ppf((1 + LEVEL) / 2) ** 2 / self.n_units
        rooms = self.mean - least, most - self.mean
        down, up = (_wilson_reach(room, margin**2, weight) for room in rooms)
        return self.mean - down, self.mean + up

    def p_value(self) -> float:
        """Two-sided, for a true mean of zero."""
        return paired_t_test(self.mean, *self._variance(len(self.values)), self.n_units)

    def _variance(self, repeats: int) -> tuple[float, float]:
        """With its degrees of freedom, by Welch and Satterthwaite's rule."""
        anomalous, normal, threshold = np.square(self.deviations).sum(axis=1)
        spread = self.values.var(ddof=1) * (1 / repeats + self.overlap)
        parts = np.array([spread, anomalous + self.selection_variance, normal + threshold])
        freedoms = np.array([repeats, *self.n_blocks]) - 1
        if self.overlap:  # Redrawing the same few subjects adds no degrees of freedom.
            freedoms[0] = min(freedoms[0], freedoms[2])
        if not (total := parts.sum()):
            return 0.0, freedoms[1:].min()
        return float(total), float(1 / ((parts / total) ** 2 / freedoms).sum())


def t_interval(values: pd.Series) -> tuple[float, float]:
    """Student's interval, for the mean of independent values. NaN if any is missing."""
    margin = stats.t.ppf((1 + LEVEL) / 2, len(values) - 1) * values.sem()
    return values.mean(skipna=False) - margin, values.mean(skipna=False) + margin


def _measured(jackknife: Jackknife, metric: str) -> dict[str, Sample]:
    classes = _CLASSES.get(metric, ("anomalous", "normal"))
    return {name: getattr(jackknife, name) for name in classes}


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
