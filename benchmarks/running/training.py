"""Train a detector on a table's rows, with the preparation that they need."""

import warnings
from dataclasses import replace

import numpy as np

from occbench.datasets.preparation import Preparation
from occbench.detectors import Detector, thresholds
from occbench.detectors._numerics.rows import Array


def train_prepared(
    detector: Detector, X: Array, categorical: tuple[int, ...], seed: int
) -> Preparation:
    """Fit both, and set any false-alarm rate on rows that neither has seen.

    A detector would hold rows out itself, but only after their categories had become known. Fresh
    rows, which bring new categories, would then raise more alarms than were asked for.
    """
    rule = thresholds.check_rule(detector.threshold)
    if not thresholds.is_rate(rule):
        detector.fit((preparation := Preparation.fit(X, categorical)).transform(X))
        return preparation

    size = thresholds.held_out_size(len(X))
    if shortfall := thresholds.rate_shortfall(float(rule), size):
        warnings.warn(shortfall, stacklevel=3)
    held_out, training = np.split(np.random.default_rng(seed).permutation(X), [size])
    detector.threshold = "mean-std"  # This rule trains on every row that it is given.
    preparation = train_prepared(detector, training, categorical, seed)
    detector.threshold = rule
    scores = detector.score_samples(preparation.transform(held_out))
    detector.calibration_ = replace(detector.calibration_, held_out=scores)
    detector.offset_ = detector.calibration_.cut(rule)
    return preparation
