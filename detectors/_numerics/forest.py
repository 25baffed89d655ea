"""Decision trees as plain arrays, so that a stored model loads under any scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import map_blocks

MAX_DEPTH = 1000


@dataclass(frozen=True)
class Forest:
    """The nodes of all of its trees, in one sequence."""

    roots: Array
    columns: Array
    thresholds: Array
    children: Array
    """The next node for a value up to the threshold, and above it. A leaf leads to itself."""
    values: Array
    depth: int

    @classmethod
    def of(
        cls, trees: Sequence[Any], values: Sequence[Array], columns: Sequence[Array] | None = None
    ) -> Self:
        """Copy scikit-learn's ``tree_`` objects, with a value for each of their nodes.

        ``columns`` lists those that each tree was grown on, if that was not all of them.
        """
        roots = np.cumsum([0, *map(len, values)])[:-1]
        split_on, children = [], []
        for at, tree in enumerate(trees):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(roots[at] + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
            own = tree.feature.clip(min=0)
            split_on.append(own if columns is None else columns[at][own])
        return cls(
            roots.astype(np.uint32),
            np.concatenate(split_on).astype(np.uint32),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate(children).astype(np.uint32),
            np.concatenate(values).astype(np.float64),
            max(int(tree.max_depth) for tree in trees),
        )

    def sums(self, X: Array) -> Array:
        """Add up the values of the leaves that each row reaches."""
        from occbench.detectors._numerics.forest_steps import leaf_sums

        self._check(X.shape[1])
        nodes = self.roots, self.columns, self.thresholds, self.children, self.values, self.depth

        def block_sums(block: Array) -> Array:
            with np.errstate(over="ignore"):  # scikit-learn compares in single precision.
                return leaf_sums(np.array(block, dtype=np.float32, order="C"), *nodes)

        return map_blocks(block_sums, X)

    def _check(self, n_columns: int) -> None:
        """The compiled loop checks no bounds, and these arrays may have come from any file."""
        count = len(self.values)
        layout = [
            (self.roots, np.uint32, (len(self.roots),), count),
            (self.columns, np.uint32, (count,), n_columns),
            (self.children, np.uint32, (count, 2), count),
            (self.thresholds, np.float64, (count,), np.inf),
            (self.values, np.float64, (count,), np.inf),
        ]
        is_sound = all(
            array.dtype == dtype and array.shape == shape and array.size and array.max() < limit
            for array, dtype, shape, limit in layout
        )
        if not (is_sound and type(self.depth) is int and 0 <= self.depth <= MAX_DEPTH):
            raise ValueError("the trees are damaged, or were grown on other columns")
