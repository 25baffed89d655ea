"""What must be known of a trained detector before it becomes a model."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from occbench.benchmarks.training.train import Trained
from occbench.detectors import Detector
from occbench.detectors._numerics.rows import Array
from occbench.detectors.independence import ScoredRows

TRIED_ROWS = 100
WIDEST_LAYER = 256  # A longer matrix of rows is taken for a sample, not for weights or centres.


def check_independence(name: str, detector: Detector, rows: Array) -> None:
    """Refuse a detector whose score for a prepared row depends on the rows scored with it."""
    near = rows[np.linspace(0, len(rows) - 1, TRIED_ROWS).astype(int)]
    far = near + 5 * (1 + near.std(axis=0))
    batch = np.vstack([near, far])
    score = detector.score_samples
    scored = ScoredRows(score, batch, score(batch), detector.calibration_.std)
    if scored.are_random():
        raise ValueError(f"{name} cannot be a model: it scores at random")
    if scored.depend_on_batch():
        raise ValueError(
            f"{name} cannot be a model: its score for a row depends on the rows that are scored "
            "with it, so a file of faults could pass as normal. Choose another detector"
        )


def holds_rows(trained: Trained, rows: Array) -> bool:
    """Whether a detector's state holds some of its prepared training rows, in any form."""
    width = rows.shape[1]
    for arrays in _arrays_by_owner(trained.detector, {}):
        vectors = [array for array in arrays if array.shape == (width,)]
        for matrix in (a for each in arrays if each.ndim == 2 for a in (each, each.T)):
            if matrix.shape[1] == width and matrix.any():
                # Rows that were ranked or turned can be known only by their number.
                count = 0 if len(matrix) == width else len(matrix)
                if count == trained.n_train or count > WIDEST_LAYER:
                    return True
                if _can_be_read_back(matrix, vectors, rows):
                    return True
    return False


def _can_be_read_back(matrix: Array, vectors: list[Array], rows: Array) -> bool:
    """Whether it holds rows as they are, or less an origin and over a unit among ``vectors``."""
    tried = matrix[[0, len(matrix) // 2, -1]]
    readings = [tried * unit + origin for unit, origin in product([1, *vectors], [0, *vectors])]
    return all(_is_among(rows, each) for each in np.stack(readings, axis=2))


def _is_among(rows: Array, readings: Array) -> bool:
    """Whether some row has, in every column, one of that column's possible readings."""
    left = np.arange(len(rows))
    for column, possible in enumerate(readings):
        values = rows[left, column]
        left = left[np.any([np.abs(values - p) <= 2e-7 * abs(p) + 1e-12 for p in possible], axis=0)]
    return bool(len(left))


def _arrays_by_owner(owner: Any, seen: dict[int, Any]) -> Iterator[list[Array]]:
    if id(owner) in seen or isinstance(owner, type | np.ndarray):
        return
    seen[id(owner)] = owner
    try:
        state = owner if isinstance(owner, dict | list | tuple) else owner.__getstate__()
    except TypeError:  # It cannot be stored at all.
        return
    parts = state.values() if isinstance(state, dict) else state
    parts = list(parts) if isinstance(state, dict | list | tuple) else []
    yield [part for part in parts if isinstance(part, np.ndarray) and part.dtype.kind == "f"]
    for part in parts:
        yield from _arrays_by_owner(part, seen)
