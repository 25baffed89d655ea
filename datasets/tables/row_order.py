"""Put a log's rows in order, though some came late, the clock was put back or it runs backwards."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from occbench.datasets.dataset import RowMetadata
from occbench.datasets.tables.column_profile import Values

Order = NDArray[np.int64]

STEADY = 0.9
ENOUGH_READINGS = 5000


def positions(metadata: RowMetadata, n_rows: int, readings: Values) -> Order:
    """Each row's place in order of time or, if the clock was put back, in the file.

    ``readings`` are the numbers in the first rows, or in all.
    """
    in_file, time = np.arange(n_rows), metadata.time
    if time is None or not (n_backward := count_backward_steps(metadata)):
        return in_file
    by_time = np.argsort(np.argsort(time, kind="stable"))
    if n_backward > 10 * (_steps(metadata) > 0).sum():
        # Newest first. Only the readings can tell whether rows with one time run backwards too.
        backwards = positions(metadata[in_file[::-1]], n_rows, readings[:0])[::-1]
        return min(backwards, by_time, key=lambda each: _roughness(readings, metadata, each))
    return in_file if not is_shuffled(metadata) and _was_put_back(metadata, by_time) else by_time


def count_backward_steps(metadata: RowMetadata) -> int:
    return 0 if metadata.time is None else int((_steps(metadata) < 0).sum())


def is_shuffled(metadata: RowMetadata) -> bool:
    """Whether time runs backwards often, and not just where a few rows came late."""
    n_backward = count_backward_steps(metadata)
    return n_backward > 1 and bool(n_backward > (_steps(metadata) > 0).sum() / 10)


def _was_put_back(metadata: RowMetadata, by_time: Order) -> bool:
    """Tell a period that the clock goes through twice from rows that came late."""
    order = np.lexsort([by_time, _series(metadata)])
    # Late rows fill gaps, so sorting makes a steady log steadier.
    as_given, if_sorted = _steadiness(metadata), _steadiness(metadata[order])
    if max(as_given, if_sorted) > STEADY:
        return as_given > if_sorted
    # Other logs have no gaps to go by. Sorting parts a late row or two from their neighbours,
    # but every row of a period that repeats.
    places = pd.Series(order).groupby(_series(metadata)).cumcount().to_numpy()[order]
    is_parted = np.diff(places) != 1
    return bool((is_parted[1:] & is_parted[:-1]).sum() > 3 * count_backward_steps(metadata))


def _steadiness(metadata: RowMetadata) -> float:
    """The share of the steps in time that are their series' usual one."""
    steps = _steps(metadata)
    usual = steps.groupby(_series(metadata)).transform("median")
    return float(((steps - usual).abs() < usual / 10).sum() / steps.count())


def _roughness(readings: Values, metadata: RowMetadata, position: Order) -> float:
    """The mean logarithm of the columns' mean steps, with the rows in this order."""
    order = np.argsort(position[: min(len(readings), ENOUGH_READINGS)])
    steps = pd.DataFrame(readings[order]).groupby(_series(metadata)[order]).diff().abs().mean()
    return float(np.log(steps[(steps > 0) & np.isfinite(steps)]).mean())


def _series(metadata: RowMetadata) -> Order:
    return np.zeros_like(metadata.time, np.int64) if metadata.group is None else metadata.group


def _steps(metadata: RowMetadata) -> pd.Series:
    return pd.Series(metadata.time).groupby(_series(metadata)).diff()
