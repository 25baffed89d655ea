"""A fitted detector with its preprocessing, which scores rows as the data set has them."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from occbench.common.arrays import Array
from occbench.datasets.dataset import Excerpt
from occbench.datasets.preprocessing import Preprocessor
from occbench.datasets.preprocessing.reference import Track
from occbench.detectors import Detector
from occbench.detectors.thresholds import Threshold


@dataclass(frozen=True)
class Trained:
    preprocessor: Preprocessor
    detector: Detector
    n_train: int
    newcomers: "Newcomers | None" = None
    """For the rows of subjects that have no baseline of their own."""

    def score_samples(self, rows: Array | Excerpt) -> Array:
        """Higher is more normal. An array is taken for consecutive rows of an unknown subject."""
        rows = self.observed(rows if isinstance(rows, Excerpt) else Excerpt(rows))
        scores = np.empty(len(rows))
        for model, is_its in self.models_for(rows):
            found = model.own_scores(rows if is_its.all() else rows[is_its])
            if self.newcomers and model is not self:
                found = self.newcomers.rescaled(found)
            scores[is_its] = found
        return scores

    def observed(
        self, rows: Excerpt, tracks: Mapping[int, Track] | None = None, *, frozen: bool = False
    ) -> Excerpt:
        """Take a log through the step ``history``, once for all that will be asked of its rows.

        With ``tracks``, the chosen rows are the last, and the others have been through it before.
        """
        if not self.preprocessor.history or rows.observed:
            return rows
        n_earlier = 0 if tracks is None else len(rows.X) - len(rows)
        observed = self.preprocessor.observe(rows.X, rows.metadata, n_earlier, tracks, frozen)
        return replace(rows if tracks is None else rows.alone(), observed=observed)

    def models_for(self, rows: Excerpt) -> Iterator[tuple["Trained", Array]]:
        """Yield each model that has some of these rows to score, and which they are."""
        is_known, subjects = np.full(len(rows), not self.newcomers), self.preprocessor.subjects
        if self.newcomers and subjects is not None and (group := rows.metadata.group) is not None:
            is_known = np.isin(group if rows.chosen is None else group[rows.chosen], subjects)
        if is_known.any():
            yield self, is_known
        if self.newcomers and not is_known.all():
            yield self.newcomers.trained, ~is_known

    def prepared(self, rows: Excerpt) -> Array:
        """The rows as the detector gets them."""
        if (rows := self.observed(rows)).observed:
            return np.asarray(rows.among(rows.observed.prepared))
        rows = rows if self.preprocessor.looks_back else rows.alone()
        prepared = self.preprocessor.transform(rows.X, rows.metadata)
        return np.asarray(rows.among(prepared))

    def readings(self, rows: Excerpt) -> Array:
        """The rows as data validation gets them."""
        if not self.preprocessor.counters:
            return rows.alone().X
        if rows.observed:
            return np.asarray(rows.among(rows.observed.readings))
        return np.asarray(rows.among(self.preprocessor.readings(rows.X, rows.metadata)))

    def severity(self, rows: Excerpt) -> Array:
        """How badly each row fails data validation, or 0."""
        severity = np.zeros(len(rows))
        for model, is_its in self.models_for(rows):
            severity[is_its] = model.own_severity(rows[is_its])
        return severity

    def own_severity(self, rows: Excerpt) -> Array:
        severity = np.zeros(len(rows))
        if rows.observed:
            severity += rows.among(rows.observed.observation.severity)
        if validator := self.preprocessor.validator:
            severity += validator.severity(self.readings(rows))
        if constraints := self.preprocessor.constraints:
            severity += constraints.severity(rows.alone().X)
        return severity

    def own_scores(self, rows: Excerpt) -> Array:
        """A row that fails validation scores below every threshold, and lower the worse it is."""
        scores = self.detector.score_samples(self.prepared(rows))
        if not (severity := self.own_severity(rows)).any():
            return scores
        known = self.detector.calibration_
        thresholds = [
            known.mean - known.std,
            known.boundary,
            known.held_out.min(initial=known.mean),
        ]
        lowest = min(threshold for threshold in thresholds if threshold is not None)
        margin = max(known.std, 1e-3 * abs(lowest)) or 1
        return np.where(severity > 0, np.minimum(scores, lowest) - margin * severity, scores)

    def with_threshold(self, rule: Threshold) -> "Trained":
        """The same fit under another rule. No score changes."""
        detector = copy.copy(self.detector)
        detector.threshold = rule
        return replace(self, detector=detector.calibrate(detector.calibration_.held_out))


@dataclass(frozen=True)
class Newcomers:
    """A model of all the subjects together, and a map of its scores onto the other model's."""

    trained: Trained
    own_knots: Array
    knots: Array
    """Scores of the two models that are equally rare. Both rise."""
    slope: float
    """Of the map, beyond the knots."""

    @classmethod
    def of(cls, trained: Trained, other: Detector) -> "Newcomers":
        """Match the held-out scores rank by rank, so that one threshold gives both one rate."""
        source, target = trained.detector.calibration_, other.calibration_
        slope = target.std / source.std if source.std and target.std else 1.0
        if not len(source.held_out):
            return cls(trained, np.array([source.mean]), np.array([target.mean]), slope)
        own_knots, first = np.unique(np.sort(source.held_out), return_index=True)
        shares = (first + 1) / (len(source.held_out) + 1)
        return cls(
            trained, own_knots, np.quantile(target.held_out, shares, method="weibull"), slope
        )

    def rescaled(self, scores: Array) -> Array:
        beyond = scores - scores.clip(self.own_knots[0], self.own_knots[-1])
        return np.asarray(np.interp(scores, self.own_knots, self.knots) + self.slope * beyond)
