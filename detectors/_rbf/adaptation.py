"""Let RBFDD's kernels and threshold follow a stream. docs/drift.md describes the method."""

import math
from dataclasses import dataclass, replace

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import distinct_rows, squared_distances
from occbench.detectors._rbf import rbf

# The weight that is left on old rows after `memory` new ones. A kernel that wins no rows is dropped
# once its usage falls to this fraction of an equal share.
FADED = 0.1
REACH = 2  # In spreads: a kernel starts with its farthest row this far away.


@dataclass(frozen=True)
class Kernels:
    centres: Array
    spreads: Array
    weights: Array
    usage: Array
    """Each kernel's share of the recent rows, counting a row for its nearest centre."""

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, chosen: Array) -> "Kernels":
        return Kernels(*(values[chosen] for values in vars(self).values()))


def fading(n_rows: int, memory: int) -> float:
    """The share that ``n_rows`` new rows get in a running mean."""
    return -math.expm1(math.log(FADED) * n_rows / memory)


def adapted(kernels: Kernels, X: Array, fade: float, n_kernels: int, max_kernels: int) -> Kernels:
    """Add kernels where ``X`` is not covered, move them all towards it, and drop the idle ones."""
    kernels, shares = _moved(_grown(kernels, X, n_kernels), X, fade)
    is_in_use = (shares > 0) | (kernels.usage > FADED / n_kernels)
    most_used = np.argsort(-kernels.usage, kind="stable")
    return kernels[np.sort(most_used[is_in_use[most_used]][:max_kernels])]


def descended(
    kernels: Kernels, X: Array, batch_size: int, rate: float, beta: float, lam: float
) -> Kernels:
    """Run one epoch of gradient descent on ``X``."""
    from occbench.detectors._rbf.rbfdd_steps import run_epoch

    centres, spreads, weights = trained = tuple(
        each.astype(np.float32) for each in (kernels.centres, kernels.spreads, kernels.weights)
    )
    run_epoch(X.astype(np.float32), np.arange(len(X)), trained, batch_size, rate, beta, lam)
    return replace(kernels, centres=centres, spreads=spreads, weights=weights)


def _grown(kernels: Kernels, X: Array, n_kernels: int) -> Kernels:
    """Give the uncovered rows their share of ``n_kernels``, and make up for kernels dropped."""
    spreads_away = (squared_distances(X, kernels.centres) / kernels.spreads**2).min(axis=1)
    n_uncovered = int(np.count_nonzero(spreads_away > REACH**2))
    n_new = max(n_kernels * n_uncovered // len(X), n_kernels - len(kernels))
    if n_new == 0:
        return kernels
    n_rows = max(n_uncovered, math.ceil(len(X) * n_new / n_kernels))
    rows = X[np.argsort(-spreads_away, kind="stable")[:n_rows]]
    centres, spreads = rbf.initial_kernels(rows, n_new, seed=0)
    if (rows == rows[0]).all():  # One point has no spread of its own.
        spreads[:] = np.median(kernels.spreads)
    return Kernels(
        np.vstack([kernels.centres, centres]),
        np.concatenate([kernels.spreads, spreads]),
        np.pad(kernels.weights, (0, len(centres))),
        np.pad(kernels.usage, (0, len(centres))),
    )


def _moved(kernels: Kernels, X: Array, fade: float) -> tuple[Kernels, Array]:
    """Take a step of online k-means with forgetting. Also return each kernel's share of ``X``."""
    distances = squared_distances(X, kernels.centres)
    wins = distances.argmin(axis=1)[:, None] == np.arange(len(kernels))
    counts = wins.sum(axis=0)
    shares = counts / len(X)
    usage = (1 - fade) * kernels.usage + fade * shares
    # The new rows' share of each kernel's usage.
    step = np.divide(fade * shares, usage, out=np.zeros(len(kernels)), where=counts > 0)

    means = wins.T @ X / np.maximum(counts, 1)[:, None]
    spreads = np.sqrt((distances * wins).max(axis=0)) / REACH
    # Copies of one row would shrink their kernel to nothing.
    has_extent = (wins[distinct_rows(X)[0]].sum(axis=0) > 1) & (spreads > 0)
    moved = Kernels(
        centres=kernels.centres + step[:, None] * (means - kernels.centres),
        spreads=kernels.spreads + step * has_extent * (spreads - kernels.spreads),
        # No gradient reaches a kernel that the rows have left, so its weight has to fade.
        weights=(1 - fade) * kernels.weights + fade * shares * abs(kernels.weights.sum()),
        usage=usage,
    )
    return moved, shares
