"""Preprocess, train and calibrate. A trial and `occbench fit` both do it here, and only here."""

import copy
from dataclasses import replace

import numpy as np

from occbench.common.arrays import Array
from occbench.datasets.dataset import Dependence, Excerpt, RowMetadata
from occbench.datasets.preprocessing import BASELINE, HISTORY, Preprocessor, Recipe
from occbench.datasets.preprocessing.history import representatives
from occbench.datasets.preprocessing.series import Series
from occbench.detectors import Adapter, Detector
from occbench.detectors.sharing import shared
from occbench.detectors.thresholds import check_rule, is_rate
from occbench.training import threshold_calibration as calibration
from occbench.training.trained import Newcomers, Trained

MOST_OWN_ROWS = 5000
FEWEST_FOR_A_BASELINE = 10
# Of a log's held-out residuals. The largest are the training log's own faults and surprises.
LEARNED_SHARE = 0.9


def train(
    detector: Detector,
    X: Array,
    recipe: Recipe,
    metadata: RowMetadata,
    dependence: Dependence,
    calibration_rng: np.random.Generator | None = None,
) -> Trained:
    """Set any false-alarm rate on rows that the detector which scores them has not seen.

    With the step ``baseline`` there are two models: one that judges a known subject by its own
    rows, and one of all subjects together, for a new one. A grouped split tests only new ones.
    """
    if (step := recipe.backward_step) and dependence == "random":
        raise ValueError(f"the step {step} needs the rows in their order, not split at random")
    if isinstance(detector, Adapter):
        detector.headings = recipe.headings
    pooled, group = recipe.without(BASELINE), metadata.group
    if BASELINE not in recipe.resolved_steps or group is None or dependence == "grouped":
        return _calibrated(detector, X, pooled, metadata, dependence, calibration_rng)

    if HISTORY in recipe.resolved_steps:  # That step has a reference for newcomers.
        return _calibrated(detector, X, recipe, metadata, dependence, calibration_rng)

    subjects, counts = np.unique(group, return_counts=True)
    is_known = np.isin(group, subjects[counts >= FEWEST_FOR_A_BASELINE])
    apart: Dependence = "grouped" if len(subjects) >= calibration.BLOCKS else dependence
    if is_known.mean() < 1 / 2:  # The few would set the threshold for all the rest.
        return _calibrated(detector, X, pooled, metadata, apart, calibration_rng)
    of_all = _calibrated(copy.deepcopy(detector), X, pooled, metadata, apart, calibration_rng)
    own = _calibrated(
        detector, X[is_known], recipe, metadata[is_known], dependence, calibration_rng
    )
    return replace(own, newcomers=Newcomers.of(of_all, detector))


def _preprocessed(X: Array, recipe: Recipe, metadata: RowMetadata) -> tuple[Preprocessor, Array]:
    """A split's detectors share the costly steps. The others take less time than a copy would."""
    if {"robust", HISTORY}.isdisjoint(map(str, recipe.resolved_steps)):
        return Preprocessor.fit(X, recipe, metadata)
    return shared(Preprocessor.fit, X, recipe, metadata)


def _calibrated(
    detector: Detector,
    X: Array,
    recipe: Recipe,
    metadata: RowMetadata,
    dependence: Dependence,
    calibration_rng: np.random.Generator | None,
) -> Trained:
    rng, whole = detector.new_generator(), Excerpt(X, metadata)
    if has_history := HISTORY in recipe.resolved_steps:
        # Its residuals are held out from their references already, so every fold can use them.
        preprocessor, residuals = _preprocessed(X, recipe, metadata)
        whole = whole[representatives(Series(metadata, len(X)))]
        X, metadata = whole.alone().X, whole.alone().metadata
    if is_rate(check_rule(detector.threshold)):
        *others, last = plan = calibration.folds(X, metadata, dependence, calibration_rng or rng)
    else:
        *others, last = plan = [calibration.whole_fold(X, metadata, dependence, rng)]
    if dependence == "random" and BASELINE not in recipe.resolved_steps:
        metadata = RowMetadata()
    if has_history:
        rows = residuals[last.train]
    else:
        is_all = np.array_equal(last.train, np.arange(len(X)))
        learned = X if is_all else X[last.train], recipe, metadata[last.train]
        preprocessor, rows = _preprocessed(*learned)

    def held_out_scores(fold: calibration.Fold, preprocessor: Preprocessor) -> Array:
        if not len(fold.held_out):
            return np.empty(0)
        if has_history:
            return detector.score_samples(residuals[fold.held_out])
        held_out = Excerpt(X, metadata, fold.held_out)
        return detector.score_samples(Trained(preprocessor, detector, 0).prepared(held_out))

    def learn(rows: Array, preprocessor: Preprocessor) -> Detector:
        if shape := preprocessor.window_shape:
            detector.set_window_shape(shape)
        if has_history:
            sizes = np.einsum("rc,rc->r", rows, rows)
            rows = rows[sizes <= np.quantile(sizes, LEARNED_SHARE)]
        return detector.fit_uncalibrated(rows, rng)

    scored = []
    for fold in others:
        if has_history:
            partial, partial_rows = preprocessor, residuals[fold.train]
        else:
            partial, partial_rows = preprocessor.refit(X[fold.train], recipe, metadata[fold.train])
        learn(partial_rows, partial)
        del partial_rows
        scored.append((held_out_scores(fold, partial), detector.calibration_))
    known = learn(rows, preprocessor).calibration_
    parts = [calibration.rescaled_to(scores, source, known) for scores, source in scored]
    if parts and dependence == "ordered":
        parts = calibration.without_odd_periods(parts)
    scores = np.concatenate([*parts, held_out_scores(last, preprocessor)])

    # Rows that fail data validation are alarms at any threshold, so they use up the rate first.
    trained = Trained(preprocessor, detector, len(whole.X if has_history else rows))
    held_out = np.concatenate([fold.held_out for fold in plan])
    is_ruled_out = trained.severity(whole[held_out]) > 0
    scores[is_ruled_out] = scores[~is_ruled_out].min(initial=known.mean)
    if others:
        own = rows[rng.permutation(len(rows))[:MOST_OWN_ROWS]]
        scores = calibration.no_stricter_than(detector.score_samples(own), scores)
    if others and preprocessor.validator:
        # Normal rows may drift beyond every kernel's reach, so only validation flags remote rows.
        detector.calibration_ = replace(known, remote=None)
    detector.calibrate(scores)
    return trained
