"""Try a detector on easy data, and say in plain words where it breaks the contract."""

import inspect
import math
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from occbench.common.arrays import Array
from occbench.detectors.base import Detector
from occbench.detectors.independence import ScoredRows
from occbench.detectors.registry import create, detector_class, parameter_names

CLEAR_AUC = 0.7  # The anomalies are so far out that a working detector comes close to 1.
_SHAPES = {"image_shape": (28, 28), "window_shape": (10, 3)}
"""A run fills in these hyperparameters, so a detector that has one gets rows of that shape."""


@dataclass(frozen=True)
class CheckResult:
    requirement: str
    problem: str | None
    """None if the requirement is met."""


def check_detector(name: str, /, **params: Any) -> list[CheckResult]:
    """Test each requirement. A failure to fit ends the checks."""
    kind = detector_class(name)
    try:
        probe = _Probe(name, params)
    except Exception as error:
        return [CheckResult(_RUNS, _described(error, kind))]
    results = [CheckResult(_RUNS, None)]
    for requirement, test in _REQUIREMENTS.items():
        try:
            results.append(CheckResult(requirement, test(probe)))
        except Exception as error:
            results.append(CheckResult(requirement, _described(error, kind)))
    return results


class _Probe:
    """One fit to 400 normal rows, and its scores for 100 more of them and 100 obvious anomalies."""

    def __init__(self, name: str, params: dict[str, Any]) -> None:
        shape_name = next((each for each in _SHAPES if each in parameter_names(name)), None)
        shape = shape_name and (params.get(shape_name) or _SHAPES[shape_name])
        make = _images if shape_name == "image_shape" else _cloud
        normal, anomalous = make(tuple(shape or [8]), np.random.default_rng(0))
        self.name, self.params = name, params | ({shape_name: shape} if shape_name else {})
        self.train, self.test = normal[:400], np.vstack([normal[400:], anomalous])
        self.is_normal = np.arange(200) < 100
        model = self.fitted(self.train)
        self.scores = model.score_samples(self.test)
        self.scored = ScoredRows(
            model.score_samples, self.test, self.scores, model.calibration_.std
        )

    def fitted(self, X: Array) -> Detector:
        return create(self.name, **{"random_state": 0} | self.params).fit(X)


def _cloud(shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
    width = math.prod(shape)
    normal = rng.normal(size=(500, 3)) @ rng.normal(size=(3, width))
    return normal + 0.3 * rng.normal(size=normal.shape), rng.normal(0, 8, size=(100, width))


def _images(shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
    """Bright spots near the middle of a dark ground, and noise. Pixels are from 0 to 1."""
    places = np.stack(np.meshgrid(*(np.linspace(-1, 1, n) for n in shape[-2:]), indexing="ij"), -1)
    gaps = places.reshape(-1, 2) - rng.normal(0, 0.1, size=(500, 1, 2))
    spots = np.tile(np.exp(-8 * np.square(gaps).sum(axis=2)), math.prod(shape[:-2]))
    return 0.9 * spots + 0.1 * rng.random(spots.shape), rng.random((100, spots.shape[1]))


def _direction(probe: _Probe) -> str | None:
    if np.ptp(probe.scores) == 0:
        return "It gives every new row the same score."
    auc = roc_auc_score(probe.is_normal, probe.scores)
    if auc < 1 - CLEAR_AUC:
        return (
            f"The sign is reversed: obvious anomalies score higher than normal rows (ROC-AUC "
            f"{auc:.2f}). Higher must mean more normal, so return minus a distance or an error."
        )
    if auc < CLEAR_AUC:
        return f"It cannot tell obvious anomalies from normal rows (ROC-AUC {auc:.2f})."
    return None


def _repeatability(probe: _Probe) -> str | None:
    if probe.scored.are_random():
        return "Scoring the same rows again gives other scores. Draw nothing at random in scoring."
    if not probe.scored.agree_with(probe.fitted(probe.train).score_samples(probe.test)):
        return (
            "Two fits with the same seed give different scores. Take random_state in __init__, "
            "and draw everything random from it."
        )
    return None


def _independence(probe: _Probe) -> str | None:
    if probe.scored.are_random():
        return "This cannot be tested until scoring is repeatable."
    if probe.scored.depend_on_batch():
        return (
            "A row's score depends on the rows that are scored with it. Compute means, "
            "scales and the like in fit, never in scoring."
        )
    return None


def _degenerate_rows(probe: _Probe) -> None:
    """Try float32, repeated rows and a constant column. A score that is not finite raises."""
    train, test = (X.astype(np.float32) for X in (probe.train, probe.test))
    train[:, -1] = test[:, -1] = 0
    train[-50:] = train[:50]
    probe.fitted(train).score_samples(test)


def _described(error: Exception, kind: type) -> str:
    """Give the error, and the last line of the detector's own code on the way to it."""
    files = {
        value.__code__.co_filename for value in vars(kind).values() if inspect.isfunction(value)
    }
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    if own:
        place = f"{Path(own[-1].filename).name}, line {own[-1].lineno}"
        return f"It raised {type(error).__name__} at {place}: {error}"
    return str(error) if type(error) is ValueError else f"It raised {type(error).__name__}: {error}"


_RUNS = "It fits, and gives each row one finite score"
_REQUIREMENTS: dict[str, Callable[[_Probe], str | None]] = {
    "Normal rows score higher than anomalies": _direction,
    "The seed decides the scores": _repeatability,
    "A row scores the same alone and among others": _independence,
    "It copes with float32, repeated rows and a constant column": _degenerate_rows,
}
