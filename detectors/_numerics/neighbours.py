"""The exact nearest neighbours of rows, for every detector that needs them.

Rounded rows only rule pairs out, with a margin for their rounding. Every pair that is left is
measured in double precision, so a row's answer depends on nothing but that row and the points.
"""

from typing import NamedTuple

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.rows import distinct_rows, squared_norms
from occbench.detectors.sharing import is_sharing, shared

SHARED_COUNT = 21  # A row and the 20 neighbours that `lof` wants, which is the most of any default.


class NearestNeighbours(NamedTuple):
    """One row for each query, nearest first."""

    distances: Array
    indices: Array
    """Indices of the points. Equal points all have the index of the first of them."""


def nearest(
    points: Array, count: int, queries: Array | None = None, *, share: bool = False
) -> NearestNeighbours:
    """Return each query's ``count`` nearest points; with no queries, each point's nearest others.

    There are fewer if the points run out. Ties are settled by the points' values, not their order.
    With ``share``, another detector that asks the same during `sharing` reuses the search.

    Examples
    --------
    >>> nearest(np.array([[0.0], [1.0], [5.0]]), 1).distances.tolist()
    [[1.0], [1.0], [4.0]]
    """
    points = np.ascontiguousarray(points, dtype=np.float64)
    are_own = queries is None
    if queries is not None:
        queries = np.ascontiguousarray(queries, dtype=np.float64)
    _check(points, count, points if queries is None else queries)
    count = min(count, len(points) - are_own)
    first, inverse = distinct_rows(points)
    copies, wanted = np.bincount(inverse), count + are_own
    if share and is_sharing():
        distinct = points[first], np.arange(len(first))  # A key that ignores order and copies.
        distances, found = shared(_search, *distinct, max(wanted, SHARED_COUNT), queries)
    else:
        distances, found = _search(points, first, wanted, queries)
    distances, found = distances[:, :wanted], found[:, :wanted]

    # Each distinct point fills as many places as it has copies, until there are enough.
    places = copies[found]
    if are_own:
        places -= found == np.arange(len(found))[:, None]
    places = np.diff(places.cumsum(axis=1).clip(max=count), axis=1, prepend=0).ravel()
    distances, found = (
        np.repeat(values, places).reshape(len(values), count) for values in (distances, found)
    )
    rows = inverse if are_own else slice(None)
    return NearestNeighbours(distances[rows], first[found[rows]])


def _check(points: Array, count: int, queries: Array) -> None:
    """The compiled loops check no bounds, and a stored model can hold anything."""
    if points.ndim != 2 or not points.size or queries.shape[1:] != points.shape[1:]:
        raise ValueError(f"rows of shape {queries.shape} have no neighbours among {points.shape}")
    if np.isnan(points.min()) or np.isnan(queries.min(initial=0)):
        raise ValueError("a row with a missing value has no neighbours")
    if count < 1:
        raise ValueError(f"the number of neighbours must be at least 1, not {count}")


def _search(points: Array, chosen: Array, count: int, queries: Array | None) -> tuple[Array, Array]:
    """Search ``points[chosen]``, which are distinct. With no queries, each of them finds itself."""
    from occbench.detectors._numerics.neighbour_tree import Tree

    # A column in which the points agree adds the same to each of a query's distances.
    varies, count = (points != points[0]).any(axis=0), min(count, len(chosen))

    def narrowed(rows: Array) -> Array:
        return rows if varies.all() else rows.compress(varies, axis=1)

    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is infinitely far away.
        tree = Tree.of(narrowed(points), chosen)
        if queries is None:
            squares, found = tree.search_itself(count)
        else:
            squares, found = tree.search(narrowed(queries), count)
            squares += squared_norms(queries[:, ~varies] - points[0, ~varies])[:, None]
    return np.sqrt(squares, out=squares), found
