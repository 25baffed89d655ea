"""Each row's distances to its nearest other rows, without comparing every pair."""

import threading
from functools import partial

import numpy as np

from occbench.detectors._numerics.rows import TILE, Array, map_blocks, squared_norms, tiles

CELL_ROWS = 512
MAX_CELLS = 256


def neighbour_distances(X: Array, k: int) -> Array:
    """Return the sorted distances to each row's ``k`` nearest other rows, for ``k < len(X)``.

    Rows are grouped into the cells of some pivot rows. A row's own cell gives a first answer,
    and another cell is searched only if its nearest wall is closer than the k-th neighbour so far.
    """
    from occbench.detectors._numerics.neighbour_steps import exact_distances, keep_nearest

    X = np.ascontiguousarray(X.compress(np.ptp(X, axis=0) > 0, axis=1))
    if not X.size:
        return np.zeros((len(X), k))
    unit = float(np.ptp(X, axis=0).max())
    cells = _Cells(X, unit)
    nearest = np.zeros((len(X), k), dtype=np.int64)
    best = np.full((len(X), k), np.inf, dtype=np.float32)

    keep = partial(keep_nearest, X, unit, best, nearest)
    members_lock = threading.Lock()

    def search(cell: int, queries: Array, *, both_ways: bool = False) -> None:
        # Measured from a row of the cell, close rows keep their digits in float32.
        def local(rows: Array) -> Array:
            return ((X[rows] - cells.pivots[cell]) / unit).astype(np.float32, copy=False)

        if not len(queries):
            return
        members = cells.members[cell]
        columns = local(members)
        norms = squared_norms(columns)

        def search_block(block: Array) -> Array:
            rows = local(block)
            own = squared_norms(rows)
            for tile in tiles(len(members)):
                products = rows @ columns[tile].T
                if both_ways:
                    with members_lock:
                        keep(products.T.copy(), norms[tile], own, members[tile], block)
                keep(products, own, norms[tile], block, members[tile])
            return block

        map_blocks(search_block, queries, TILE)

    def within_reach(cell: int) -> Array:
        return (cells.wall_distances(cell) <= 1.001 * np.sqrt(best[:, -1])) & (cells.home != cell)

    every_cell = range(len(cells.members))
    for cell in every_cell:
        search(cell, cells.members[cell])
    # With many columns, two cells need nearly all of each other, and one product serves both.
    needs = np.array([cells.shares(within_reach(cell)) for cell in every_cell])
    are_entangled = needs + needs.T > 1.2
    for cell in every_cell:
        entangled = are_entangled[cell][cells.home]
        search(cell, np.flatnonzero(entangled & (cells.home > cell)), both_ways=True)
        search(cell, np.flatnonzero(~entangled & within_reach(cell)))
    return np.sort(exact_distances(X, nearest), axis=1)


class _Cells:
    """The rows, grouped by their nearest pivot. Distances are in multiples of ``unit``."""

    def __init__(self, X: Array, unit: float) -> None:
        count = min(MAX_CELLS, 1 + len(X) // CELL_ROWS)
        chosen = np.random.default_rng(0).choice(len(X), count, replace=False)
        self.pivots = np.unique(X[chosen], axis=0)
        origin = self.pivots.mean(axis=0, dtype=np.float64)
        self._centred = (self.pivots - origin) / unit
        halves = squared_norms(self._centred) / 2

        def excess(block: Array) -> Array:
            """Half of ‖x − pivot‖², less the same for the nearest pivot."""
            values = halves - (block - origin) @ (self._centred.T / unit)
            return (values - values.min(axis=1, keepdims=True)).astype(np.float32)

        self._excess = map_blocks(excess, X, count)
        self.home = self._excess.argmin(axis=1)
        self.members = [np.flatnonzero(self.home == cell) for cell in range(len(self.pivots))]

    def shares(self, chosen: Array) -> Array:
        """The share of each cell's rows that are chosen."""
        counts = np.bincount(self.home[chosen], minlength=len(self.members))
        return counts / [max(len(members), 1) for members in self.members]

    def wall_distances(self, cell: int) -> Array:
        """How far each row is from the plane midway between its own pivot and this cell's."""
        gaps = np.sqrt(squared_norms(self._centred - self._centred[cell]))
        gaps[gaps == 0] = np.inf
        return self._excess[:, cell] / gaps[self.home]
