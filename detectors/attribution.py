"""Attribute a row's anomaly score to its columns, for any detector."""

from collections.abc import Callable
from typing import Any

import numpy as np

from occbench.detectors._numerics.rows import Array
from occbench.detectors.base import Detector


def optional_method(detector: Detector, name: str) -> Callable[[Array], Any] | None:
    """A method such as ``explain``, of the detector or of the estimator that it adapts."""
    return getattr(getattr(detector, "estimator_", detector), name, None)


def occlusion(score_samples: Callable[[Array], Array], X: Array, typical: Array) -> Array:
    """How much more normal each row scores with one column at a time set to its typical value."""
    columns = np.arange(X.shape[1])
    occluded = [score_samples(np.where(columns == at, typical, X)) for at in columns]
    return (np.array(occluded) - score_samples(X)).T
