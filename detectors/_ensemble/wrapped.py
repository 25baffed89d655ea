"""Wrap any registered detector as a member. Its training scores come from cross-validation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._ensemble.scaler import ScaledRows
from occbench.detectors.base import Detector, occlusion, optional_method
from occbench.detectors.registry import create

FOLDS = 4


@dataclass(frozen=True)
class WrappedDetector:
    detector: Detector
    typical: Array
    middle: float
    spread: float
    weights = (1,)

    @classmethod
    def fit(
        cls, name: str, params: dict[str, Any], sample: ScaledRows, rng: np.random.Generator
    ) -> tuple[Self, Array]:
        def fitted(rows: Array) -> Detector:
            detector = create(name, **{"random_state": int(rng.integers(2**31))} | params)
            return detector.fit_uncalibrated(rows, detector.new_generator())

        X = sample.given
        folds, scores = np.arange(len(X)) % FOLDS, np.empty(len(X))
        for fold in np.unique(folds):
            scores[folds == fold] = fitted(X[folds != fold]).score_samples(X[folds == fold])
        middle = float(np.median(scores))
        spread = float(abs(scores - middle).mean()) or 1.0
        member = cls(fitted(X), np.median(X, axis=0), middle, spread)
        return member, member._anomaly_scores(scores)

    def anomaly_scores(self, rows: ScaledRows) -> Array:
        return self._anomaly_scores(self.detector.score_samples(rows.given))

    def attribution(self, rows: ScaledRows) -> Array:
        """The detector's own explanation, or else occlusion."""
        if explain := optional_method(self.detector, "explain"):
            return np.asarray(explain(rows.given)).clip(min=0)
        return occlusion(self.detector.score_samples, rows.given, self.typical).clip(min=0)

    def _anomaly_scores(self, scores: Array) -> Array:
        """Standardise, and make the tails logarithmic, as the other members' scores are."""
        return np.arcsinh((self.middle - scores) / self.spread)[None]
