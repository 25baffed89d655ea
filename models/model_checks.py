"""What must be known of a trained detector before it becomes a model."""

import warnings

import numpy as np

from occbench.detectors import Detector
from occbench.detectors._numerics.rows import Array
from occbench.detectors.independence import ScoredRows

TRIED_ROWS = 100
N_PROBES = 4


def check_independence(name: str, detector: Detector, rows: Array, are_raw: bool) -> None:
    """Refuse a detector whose score for a prepared row depends on the rows scored with it."""
    near = rows[np.linspace(0, len(rows) - 1, TRIED_ROWS).astype(int)]
    far = _quantile_rows(rows, TRIED_ROWS) if are_raw else near + 5 * (1 + near.std(axis=0))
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


def _quantile_rows(rows: Array, count: int) -> Array:
    """Made-up rows of values that training had. A pipeline may refuse any other value."""
    shares = (np.arange(count) + 0.5) / count
    with warnings.catch_warnings(action="ignore"):  # Of a column that is all blank.
        return np.nanquantile(rows, shares, axis=0, method="lower")


def probes(rows: Array, are_raw: bool) -> Array:
    """Averages of a few rows, which lie among the data, and their triples, further out."""
    if are_raw:
        return _quantile_rows(rows, 2 * N_PROBES)
    groups = np.array_split(rows[: 5 * N_PROBES], min(N_PROBES, len(rows)))
    averages = np.array([group.mean(axis=0) for group in groups])
    return np.vstack([averages, 3 * averages]).round(3)
