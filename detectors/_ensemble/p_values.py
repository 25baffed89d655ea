"""Turn members' scores into empirical p-values, and combine those by a weighted harmonic mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._ensemble.scaler import ScaledRows

KNOTS = 96
BULK = -np.log([0.5, 0.1])  # −log p at the median and at the 90th percentile.
MIN_SCALE = 0.1  # For scores on which the normal rows tie. No score has a column's unit.


@dataclass(frozen=True)
class TailProbability:
    """Turns each of several series of anomaly scores into −log p, by interpolation."""

    knots: Array
    """For each series, some of its normal rows' scores, ascending and densest at the top."""
    levels: Array
    """−log p at each knot."""
    scales: Array
    """Each series' standard deviation, the unit of a score's excess over the last knot."""

    @classmethod
    def of(cls, normal: Array) -> Self:
        """``normal`` has a row per series: the normal rows' leave-one-out scores."""
        ordered, count = np.sort(normal, axis=1), normal.shape[1]
        from_top = np.unique(np.geomspace(1, count, KNOTS).round().astype(int))
        knots = ordered[:, count - from_top[::-1]]
        # Tied rows count as half above.
        below = [
            (np.searchsorted(scores, own) + np.searchsorted(scores, own, side="right")) / 2
            for scores, own in zip(ordered, knots, strict=True)
        ]
        levels = -np.log((count - np.array(below) + 0.5) / (count + 1))
        return cls(knots, levels, np.maximum(ordered.std(axis=1), MIN_SCALE))

    def with_light_tails(self) -> Self:
        """Let no tail be heavier than the exponential one that continues the bulk of the scores.

        Anomalies among the normal rows would otherwise give high scores large p-values.
        """
        middle, high = np.array(
            [np.interp(BULK, *each) for each in zip(self.levels, self.knots, strict=True)]
        ).T[..., None]
        slope = np.ptp(BULK) / np.maximum(high - middle, self.scales[:, None] / 3)
        line = np.where(self.knots > high, BULK[1] + slope * (self.knots - high), 0)
        return replace(self, levels=np.maximum(self.levels, line))

    def __call__(self, scores: Array, *, log_excess: bool = False) -> Array:
        """Past the highest normal score, add the excess, or its log if ``log_excess``."""
        from occbench.detectors._ensemble.steps import interpolated

        within = interpolated(*map(np.ascontiguousarray, (scores, self.knots, self.levels)))
        excess = (scores - self.knots[:, -1:]).clip(min=0) / self.scales[:, None]
        return within + (np.log1p(excess) if log_excess else excess)


def log_mean_exp(series: Array) -> Array:
    """A smooth maximum over the series."""
    from occbench.detectors._ensemble.steps import batch_invariant_sum

    top = series.max(axis=0)
    return top + np.log(batch_invariant_sum(np.exp(series - top, order="C")) / len(series))


def softmax_shares(series: Array) -> Array:
    """Each series' share in `log_mean_exp`, which is its derivative."""
    return np.exp(series - log_mean_exp(series)) / len(series)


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


@dataclass(frozen=True)
class HarmonicMean:
    members: list[Member]
    p_values: TailProbability

    @classmethod
    def fit(
        cls, fits: Sequence[MemberFit], sample: ScaledRows, rng: np.random.Generator
    ) -> tuple[Self, Array]:
        """Also return the sample's leave-one-out `neg_log_p`."""
        members, scores = zip(*(fit(sample, rng) for fit in fits), strict=True)
        mean = cls(list(members), TailProbability.of(np.vstack(scores)).with_light_tails())
        return mean, log_mean_exp(mean._log_terms(scores))

    def neg_log_p(self, rows: ScaledRows) -> Array:
        return log_mean_exp(self._terms_for(rows))

    def attribution(self, rows: ScaledRows) -> Array:
        """Each member divides its share of `neg_log_p` among the columns."""
        terms = self._terms_for(rows)
        ends = np.cumsum([len(member.weights) for member in self.members])
        shares = np.split(softmax_shares(terms), ends[:-1])
        attribution = sum(
            share.sum(axis=0)[:, None] * _proportions(member.attribution(rows))
            for member, share in zip(self.members, shares, strict=True)
        )
        return np.asarray(attribution * log_mean_exp(terms)[:, None])

    def _terms_for(self, rows: ScaledRows) -> Array:
        return self._log_terms([member.anomaly_scores(rows) for member in self.members])

    def _log_terms(self, anomaly_scores: Sequence[Array]) -> Array:
        """Return log(w / p) for each anomaly score, with weights that average 1."""
        weights = np.concatenate([member.weights for member in self.members])
        least_p = [getattr(member, "least_p", 0) for member in self.members for _ in member.weights]
        with np.errstate(divide="ignore"):
            neg_log_p = self.p_values(np.vstack(anomaly_scores)).clip(max=-np.log(least_p)[:, None])
        return neg_log_p + np.log(weights / weights.mean())[:, None]


def _proportions(attribution: Array) -> Array:
    """Scale each row to a sum of 1. A row of zeros gives every column an equal share."""
    attribution = np.where(attribution.any(axis=1, keepdims=True), attribution, 1)
    return attribution / attribution.sum(axis=1, keepdims=True)
