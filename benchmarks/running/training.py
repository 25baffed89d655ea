"""Prepare, train and calibrate. A trial and `occbench fit` both do it here, and nowhere else."""

from dataclasses import dataclass

import numpy as np

from occbench.benchmarks.splitting.calibration import Fold, folds
from occbench.datasets.dataset import Dependence, Origins
from occbench.datasets.preparation import Preparation, Recipe
from occbench.detectors import Detector
from occbench.detectors._numerics.rows import Array
from occbench.detectors.thresholds import check_rule, is_rate


@dataclass(frozen=True)
class Trained:
    """A detector with the preparation that it was trained behind."""

    preparation: Preparation
    detector: Detector
    n_train: int

    def score_samples(self, X: Array) -> Array:
        """Score rows as the data set has them. Higher is more normal."""
        if not len(X):
            return np.empty(0)
        return self.detector.score_samples(self.preparation.transform(X))


def train(
    detector: Detector,
    X: Array,
    recipe: Recipe,
    origins: Origins,
    dependence: Dependence,
    calibration_rng: np.random.Generator | None = None,
) -> Trained:
    """Set any false-alarm rate on rows that neither the preparation nor the detector has seen."""
    rng, everything = detector.new_generator(), np.arange(len(X))
    plan = [Fold(everything, everything[:0])]
    if is_rate(check_rule(detector.threshold)):
        plan = folds(X, origins, dependence, calibration_rng or rng)
    held_out_scores = []
    for fold in plan:
        preparation, rows = Preparation.fit(
            X if len(fold.train) == len(X) else X[fold.train], recipe
        )
        trained = Trained(preparation, detector.fit_uncalibrated(rows, rng), len(rows))
        held_out_scores.append(trained.score_samples(X[fold.held_out]))
    detector.calibrate(np.concatenate(held_out_scores))
    return trained
