"""Divide a test's rows into blocks that are independent of each other, for the jackknife."""

from dataclasses import dataclass

import numpy as np

from occbench.common.arrays import Array
from occbench.splitting.block_splitter import BlockSplitter

MOST_BLOCKS = 20
MOST_BLOCKS_IN_TIME = 8  # A block must be much longer than the rows' autocorrelation.


@dataclass(frozen=True)
class Blocks:
    numbers: Array
    """The block of each test row of one class. It is the same for every detector and repeat."""
    n_units: int
    """How many distinct rows, subjects or incidents the repeats test between them."""


def drawn(test: Array, eligible: Array, units: Array, rng: np.random.Generator) -> Blocks:
    """Assign blocks at random to the distinct rows or subjects that any repeat might test."""
    known = np.flatnonzero(np.bincount(units[eligible]))
    numbers = np.zeros(known[-1] + 1, np.uint8)
    numbers[known] = rng.permutation(len(known)) % MOST_BLOCKS
    return Blocks(numbers[units[test]], len(known))


def first_copies(hashes: Array) -> Array:
    """For each row, the first that equals it. A record that was copied is still one observation."""
    _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    return first[inverse]


def in_time(moments: Array) -> Blocks:
    """Divide rows in time order into consecutive blocks. Those with the same time stay together."""
    runs = BlockSplitter(np.arange(len(moments)), moments).blocks(MOST_BLOCKS_IN_TIME)
    numbers = np.arange(len(runs), dtype=np.uint8).repeat([len(run) for run in runs])
    return Blocks(numbers, len(np.unique(moments)))


def incidents(anomalous_times: Array, normal_times: Array) -> Array:
    """Number the anomalies so that those with no normal row between them are one incident."""
    return np.searchsorted(np.sort(normal_times), anomalous_times)
