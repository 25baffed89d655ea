"""What the spread over a split's repeats says about their mean."""

import math

from occbench.datasets.dataset import SplitKind


def is_fixed(split: SplitKind) -> bool:
    """Whether every repeat has the same rows, so that only the detector's seed differs."""
    return split in ("official", "ordered")


def error_factor(split: SplitKind, repeats: int, n_learned: float, n_test_normal: float) -> float:
    """Turns the standard deviation over the repeats into the standard error of their mean.

    Drawn splits overlap, which Nadeau and Bengio allow for by the ratio of test to training rows.
    """
    return math.sqrt(1 / repeats + (0 if is_fixed(split) else n_test_normal / n_learned))
