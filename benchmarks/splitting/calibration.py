"""Which of the training rows set a false-alarm rate, and which models score them."""

from dataclasses import dataclass

import numpy as np

from occbench.benchmarks.splitting.units import Queue
from occbench.datasets.dataset import Dependence, Origins
from occbench.detectors._numerics.rows import Array
from occbench.detectors.thresholds import draw_held_out

BLOCKS = 5


@dataclass(frozen=True)
class Fold:
    """Indices into the training rows."""

    train: Array
    held_out: Array


def folds(
    X: Array, origins: Origins, dependence: Dependence, rng: np.random.Generator
) -> list[Fold]:
    """Hold rows out so that each is as new to its model as a fresh row will be.

    The last fold's model is the one to keep. Independent rows need no other. A few periods or
    subjects would be too small a sample, so each is held out in turn, and the last model has them
    all.
    """
    rows = np.arange(len(X))
    if dependence == "random":
        held_out = draw_held_out(X, np.ones(len(X), dtype=np.int64), rng)
        return [Fold(np.delete(rows, held_out), held_out)]
    blocks = Queue.of(rows, origins, dependence, rng).blocks(BLOCKS)
    if len(blocks) < 2:
        unit = "time" if dependence == "ordered" else "subject"
        raise ValueError(
            f"the training rows all have the same {unit}, so none can be held out to set a "
            "false-alarm rate; give more rows, or use the random split"
        )
    if dependence == "ordered":
        held = [Fold(np.concatenate(blocks[:at]), blocks[at]) for at in range(1, len(blocks))]
    else:
        held = [Fold(np.delete(rows, block), block) for block in blocks]
    return [*held, Fold(rows, rows[:0])]
