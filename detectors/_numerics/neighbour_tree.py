"""A k-d tree with large leaves, and the order in which a search visits them. This loads numba."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from occbench.common.arrays import Array, tiles
from occbench.detectors._numerics import neighbour_steps as steps
from occbench.detectors._numerics.neighbour_steps import PANEL
from occbench.detectors._numerics.rows import in_threads

BLOCK = 384  # Queries that walk the tree together.
GROUP = 4096  # Rows whose neighbour lists stay in the cache while two groups are compared.


class Tree(NamedTuple):
    """Node 0 is the root, and a node's left child comes next after it."""

    points: Array
    """In an order that keeps each node's points together."""
    indices: Array
    """Each point's index among those that the tree was built from."""
    spans: Array
    """Each node's first point, and the one after its last."""
    right: Array
    """Each node's right child, or 0 for a leaf."""
    depth: int
    boxes: Array
    """Each node's lowest and highest values."""
    centres: Array
    units: Array
    """Each leaf's origin and scale. Relative to these, close points stay distinct when rounded."""
    panels: Array
    """The points on that scale, rounded to 16 bits, as (panel, pair of columns, point)."""
    terms: Array
    """As (panel, term, point). `neighbour_steps` lists the terms."""

    @classmethod
    def of(cls, points: Array, chosen: Array) -> "Tree":
        """Return the tree of ``points[chosen]``."""
        n_points, width = len(chosen), points.shape[1]
        indices, spans, right, depth = _divide(points, chosen, min(max(128, 64 * width), 1024))
        n_nodes, n_panels = len(spans), -(-n_points // PANEL)
        tree = cls(
            points.take(chosen[indices], axis=0),
            indices,
            spans,
            right,
            depth,
            boxes=np.empty((n_nodes, 2, width)),
            centres=np.zeros((n_nodes, width)),
            units=np.ones(n_nodes),
            panels=np.zeros((n_panels, 2 * -(-width // 4), PANEL), dtype=np.float32),
            terms=np.zeros((n_panels, steps.N_TERMS, PANEL), dtype=np.float32),
        )
        steps.measure(tree)
        return tree

    def search(self, queries: Array, count: int) -> tuple[Array, Array]:
        """Return the squared distances and indices of each query's nearest points."""
        homes = steps.home_leaves(self, queries)
        order = np.argsort(homes, kind="stable")
        best = self._empty_lists(queries[order], count)
        self._walk(best, homes[order], np.arange(len(queries)))
        return _restored(best, order)

    def search_itself(self, count: int) -> tuple[Array, Array]:
        """The same, with the points as the queries."""
        leaves = np.flatnonzero(self.right == 0)
        homes = np.repeat(leaves, np.diff(self.spans[leaves]).ravel())
        best = self._empty_lists(self.points, count)
        if self._prunes_little(homes, count):
            self._compare_all_leaves(best, leaves)
        else:
            self._walk(best, homes, np.arange(len(homes)))
        return _restored(best, self.indices)

    def _empty_lists(self, queries: Array, count: int) -> steps.Best:
        shape = len(queries), count
        return steps.Best(
            queries,
            np.full(shape, np.inf),
            np.full(shape, np.inf),
            np.full(shape, len(self.points)),
        )

    def _walk(self, best: steps.Best, homes: Array, queries: Array) -> int:
        """Search each query's own leaf, then all within its reach. Return the pairs compared."""
        blocks = tiles(len(queries), BLOCK)
        return sum(in_threads(lambda block: steps.walk(self, best, homes, queries[block]), blocks))

    def _prunes_little(self, homes: Array, count: int) -> bool:
        """Whether a sample of the points each had to be compared with over half of the rest."""
        sample = np.linspace(0, len(homes) - 1, min(48, 1 + len(homes) // 100)).astype(np.int64)
        trial = self._empty_lists(self.points[sample], count)
        pairs = self._walk(trial, homes[sample], np.arange(len(sample)))
        return pairs > len(sample) * len(homes) / 2

    def _compare_all_leaves(self, best: steps.Best, leaves: Array) -> None:
        """Compare every two leaves once, and update the neighbours of both."""

        def meet(pairs: list[tuple[int, int]]) -> None:
            steps.meet(self, best, np.array(pairs, dtype=np.int64).reshape(-1, 2))

        groups = np.array_split(leaves, 1 + len(self.points) // GROUP)
        within = ([*zip(group, group, strict=True), *combinations(group, 2)] for group in groups)
        in_threads(meet, within)
        # Near groups meet first, and in each round no group meets two, so threads share nothing.
        for step in range(1, 1 << (len(groups) - 1).bit_length()):
            between = (
                [(one, other) for one in groups[a] for other in groups[a ^ step]]
                for a in range(len(groups))
                if a < a ^ step < len(groups)
            )
            in_threads(meet, between)


def _divide(points: Array, chosen: Array, leaf_size: int) -> tuple[Array, Array, Array, int]:
    """Return the order of the chosen points, and the tree's spans, right children and depth."""
    order, right = np.arange(len(chosen)), []
    spans: list[tuple[int, int]] = []

    def grow(start: int, stop: int) -> int:
        node, members = len(spans), order[start:stop]
        spans.append((start, stop))
        right.append(0)
        if len(members) <= leaf_size:
            return 1
        rows = chosen[members]
        values = points[rows, points[rows[:: 1 + len(rows) // 128]].var(axis=0).argmax()]
        # A split at the mean sets a long tail apart, but must not leave the tree too deep.
        share = min(max(1 / 8, np.count_nonzero(values < values.mean()) / len(rows)), 7 / 8)
        split = PANEL * max(1, int(share * len(members) / PANEL))
        members[:] = members[np.argpartition(values, split)]
        left_depth = grow(start, start + split)
        right[node] = len(spans)
        return 1 + max(left_depth, grow(start + split, stop))

    depth = grow(0, len(chosen))
    return order, np.array(spans), np.array(right), depth


def _restored(best: steps.Best, order: Array) -> tuple[Array, Array]:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return best.squares[places], best.indices[places]
