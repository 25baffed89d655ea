"""Calibrate a threshold for a false-alarm rate: the folds, and the rescaling of their scores."""

from dataclasses import dataclass

import numpy as np

from occbench.common.arrays import Array
from occbench.datasets.dataset import Dependence, RowMetadata
from occbench.detectors.thresholds import MAX_HELD_OUT, Calibration, draw_held_out
from occbench.splitting.block_splitter import BlockSplitter

BLOCKS = 5
PURGED_ROWS = 30  # Rows of each series.
# How far a period may score below the typical one, in the width of that one's tail.
MOST_NOVELTY = 0.5


@dataclass(frozen=True)
class Fold:
    """Indices into the training rows."""

    train: Array
    held_out: Array


def folds(
    X: Array, metadata: RowMetadata, dependence: Dependence, rng: np.random.Generator
) -> list[Fold]:
    """Hold rows out so that each is as unfamiliar to its model as a future row will be.

    The last fold's model is the one to keep, and independent rows need no other. For periods or
    subjects one held-out set would be too small a sample, so they are cross-validated, and the last
    fold trains on them all.
    """
    rows = np.arange(len(X))
    if dependence == "random":
        held_out = draw_held_out(X, np.ones(len(X), dtype=np.int64), rng)
        return [Fold(np.delete(rows, held_out), held_out)]
    blocks = BlockSplitter.of(rows, metadata, dependence, rng).blocks(BLOCKS)
    if len(blocks) < 2:
        unit = "time" if dependence == "ordered" else "subject"
        raise ValueError(
            f"the training rows all have the same {unit}, so none can be held out to set a "
            "false-alarm rate; give more rows, or use the random split"
        )
    rows = np.concatenate(blocks)
    # The rows beside a period are much like it, so they do not train its model either.
    n_series = 1 if metadata.group is None else len(np.unique(metadata.group))
    purged = (
        min(PURGED_ROWS * n_series, len(rows) // (2 * BLOCKS)) if dependence == "ordered" else 0
    )
    held, start = [], 0
    for block in blocks:
        stop = start + len(block)
        others = np.delete(rows, slice(max(0, start - purged), stop + purged))
        held.append(Fold(np.sort(others if len(others) > 1 else np.setdiff1d(rows, block)), block))
        start = stop
    size = min(max(map(len, blocks)), MAX_HELD_OUT // BLOCKS)
    return [*(_thinned(fold, size, rng) for fold in held), Fold(rows, rows[:0])]


def whole_fold(
    X: Array, metadata: RowMetadata, dependence: Dependence, rng: np.random.Generator
) -> Fold:
    """Every row, for a rule that holds none out."""
    rows = np.arange(len(X))
    if dependence == "ordered":
        rows = BlockSplitter.of(rows, metadata, dependence, rng).rows
    return Fold(rows, rows[:0])


def rescaled_to(scores: Array, source: Calibration, target: Calibration) -> Array:
    """Put one model's scores on another's scale, by matching the scores of their training rows.

    With more rows to learn from, neighbours lie nearer, densities peak and errors shrink.
    """
    if not source.std:
        return scores
    if source.remote is None or target.remote is None or target.mean <= target.remote:
        return target.mean + (scores - source.mean) * target.std / source.std
    # A sum of kernels tends to ``remote`` far from the data. A linear map could cross that limit,
    # so the heights above it are raised to a power instead.
    height, new_height = source.mean - source.remote, target.mean - target.remote
    ratios = (scores - source.remote) / height
    power = (target.std / new_height) / (source.std / abs(height))
    return np.asarray(target.remote + new_height * np.sign(ratios) * np.abs(ratios) ** power)


def without_odd_periods(periods: list[Array]) -> list[Array]:
    """Raise the scores of a period that is far more novel than most, such as a shutdown.

    It would otherwise set a threshold that no fault in any other column could reach.
    """
    shares = np.linspace(0, 1, max(map(len, periods)))
    typical = np.median(
        [np.interp(shares, np.linspace(0, 1, len(each)), np.sort(each)) for each in periods], axis=0
    )
    low, middle = np.quantile(typical, [0.05, 0.5])
    floor = typical - MOST_NOVELTY * (middle - low)
    ranks = (each.argsort(kind="stable").argsort() / max(1, len(each) - 1) for each in periods)
    return [
        np.maximum(each, np.interp(at, shares, floor))
        for each, at in zip(periods, ranks, strict=True)
    ]


def no_stricter_than(own_scores: Array, held_out_scores: Array) -> Array:
    """Lower scores so that no rate flags more than that share of the rows that a model learned.

    Rescaled scores are not exact, and a threshold just above many tied rows would flag them all.
    """
    count = len(held_out_scores)
    own = np.sort(own_scores)[np.arange(count) * len(own_scores) // count]
    return np.asarray(np.minimum(np.sort(held_out_scores), own))


def _thinned(fold: Fold, size: int, rng: np.random.Generator) -> Fold:
    return Fold(fold.train, fold.held_out[np.sort(rng.permutation(len(fold.held_out))[:size])])
