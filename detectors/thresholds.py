"""Calibrate a detector's threshold. A row that scores below it is an alarm."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import row_hashes

Threshold = float | str
NAMED_RULES = ("mean-std", "native")
LABELLED_RULES = ("test-share", "best")
"""These look at the test labels. They serve to reproduce papers, and no detector can have one."""
HELD_OUT_SHARE = 0.2
MAX_HELD_OUT = 100_000


def is_rate(rule: Threshold) -> bool:
    """Whether the rule is a false-alarm rate, which needs rows held out of training."""
    return not isinstance(rule, str)


def check_rule(rule: object, *, has_labels: bool = False) -> Threshold:
    if isinstance(rule, str) and rule in LABELLED_RULES and not has_labels:
        raise ValueError(
            f"the threshold {rule!r} looks at test labels, so no model can have it; "
            "use a false-alarm rate, 'mean-std' or 'native'"
        )
    if isinstance(rule, str) and rule in (*NAMED_RULES, *LABELLED_RULES):
        return rule
    if isinstance(rule, Real) and 0 < float(rule) < 1:
        return float(rule)
    *others, last = map(repr, NAMED_RULES + LABELLED_RULES * has_labels)
    raise ValueError(
        f"threshold must be a false-alarm rate between 0 and 1, {', '.join(others)} or {last}, "
        f"not {rule!r}"
    )


def with_held_out(n_training_rows: int) -> int:
    """How many rows it takes for this many to be left for training."""
    held_out = int(n_training_rows * HELD_OUT_SHARE / (1 - HELD_OUT_SHARE) + 1e-9)
    return n_training_rows + min(max(1, held_out), MAX_HELD_OUT)


def draw_held_out(X: Array, counts: Array, rng: np.random.Generator) -> Array:
    """Return the indices of the calibration rows. Each row of ``X`` has ``counts`` copies."""
    total = int(counts.sum())
    if total < 2:
        raise ValueError("1 sample is too few to both train on and calibrate a false-alarm rate")
    # Drawing in order of content gives the same rows however they are ordered or merged.
    order = np.argsort(row_hashes(X), kind="stable")
    size = min(max(1, int(HELD_OUT_SHARE * total)), MAX_HELD_OUT)
    places = rng.choice(total, size, replace=False)
    return order[np.searchsorted(np.cumsum(counts[order]), places, side="right")]


def rate_shortfall(rate: float, held_out: int) -> str | None:
    """Say what rate is in force when too few rows were held out to calibrate ``rate``."""
    needed = math.ceil(1 / rate - 1e-9) - 1
    if held_out >= needed:
        return None
    return (
        f"With {held_out} held-out rows the false-alarm rate is 1/{held_out + 1}, not {rate:g}. "
        f"That rate needs {needed} held-out rows, or {math.ceil(needed / HELD_OUT_SHARE)} "
        f"normal rows in all."
    )


def score_moments(scores: Array, weights: Array | None = None) -> tuple[float, float]:
    """Return the mean and the standard deviation, which is exactly zero for equal scores."""
    deviations = scores - scores[0]
    shift = np.average(deviations, weights=weights)
    variance = np.average((deviations - shift) ** 2, weights=weights)
    return float(scores[0] + shift), float(np.sqrt(variance))


@dataclass(frozen=True)
class Calibration:
    """All that any rule needs to know about one fit, so that a new rule needs no refit."""

    mean: float
    std: float
    """The mean and standard deviation of the training rows' scores."""
    held_out: Array
    """The scores of normal rows that training never saw; empty if it saw them all."""
    boundary: float | None = None
    """The score on the method's own boundary, if it has one."""
    remote: float | None = None
    """The score on which rows tie once they are beyond the reach of every kernel."""

    def threshold(self, rule: Threshold) -> float:
        if rule == "mean-std":
            return self._below_rounding(self.mean - self.std)
        if rule == "native":
            if self.boundary is None:
                raise ValueError(
                    "this detector has no boundary of its own; "
                    "use a false-alarm rate or 'mean-std' as the threshold"
                )
            return self._below_rounding(self.boundary)
        return self._at_rate(float(rule))

    def _at_rate(self, rate: float) -> float:
        if not len(self.held_out):
            raise ValueError(
                f"a false-alarm rate needs a fit that held rows out; run with threshold {rate:g}"
            )
        # Split conformal calibration: a fresh normal row falls below the k-th lowest of m
        # held-out scores with probability k / (m + 1).
        rank = max(1, math.floor(rate * (len(self.held_out) + 1) + 1e-9))
        threshold = self._below_rounding(float(np.partition(self.held_out, rank - 1)[rank - 1]))
        if self.remote is None:
            return threshold
        return max(threshold, float(np.nextafter(self.remote, np.inf)))

    def _below_rounding(self, threshold: float) -> float:
        """Lower it slightly, so that rounding cannot flag a row that lies exactly on it."""
        return threshold - 1e-9 * min(abs(threshold), self.std or math.inf)
