"""The members' inner loops, compiled. Their arrays may come from a file, so each checks shapes."""

from typing import Any, NamedTuple

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled, f32, uncounted

MISMATCH = "the ensemble's arrays are damaged, or were made for other columns"
ROUNDS = 4  # Points taken from each group at a time: few enough to stay in the cache.
SURROUNDINGS = 8  # How many times further than its own window a value's surroundings reach.
CHANCE = 0.01  # That a smooth column is found to have a gap anywhere.
u64, i32 = np.uint64, np.int32
SPAN = 8  # The buckets cover this many standard deviations, and the outer two all the rest.
SCANNED = u64(8)


class SortedColumns(NamedTuple):
    """Sorted z-scores, with buckets that narrow a search to a few of them."""

    values: Array
    """Columns × values."""
    starts: Array
    """For each column and bucket, how many values lie in the buckets before it."""
    scale: float
    """Buckets to a unit. It is a power of two, so that a value's bucket is exact."""

    @classmethod
    def of(cls, values: Array) -> "SortedColumns":
        if values.ndim != 2 or not values.shape[1]:
            raise ValueError(MISMATCH)
        n_buckets = 1 << max(4, values.shape[1].bit_length())
        starts = np.zeros((len(values), n_buckets + 1), np.int32)
        found = cls(np.ascontiguousarray(values), starts, n_buckets / SPAN)
        _count_buckets(found)
        return found


@compiled
def _count_buckets(columns: SortedColumns) -> None:
    for j in range(len(columns.values)):
        for value in columns.values[j]:
            after = _bucket(columns, value) + u64(1)
            columns.starts[j, after] += 1
        columns.starts[j] = np.cumsum(columns.starts[j])


@uncounted
def _bucket(columns: SortedColumns, value: float) -> Any:
    half = columns.starts.shape[1] // 2
    place = value * columns.scale
    place = min(place, half - 1) if place > -half else -half  # Even NaN gets a bucket.
    return u64(int(np.floor(place)) + half)


@uncounted
def _count(columns: SortedColumns, j: int, value: float, with_equals: bool) -> int:
    """How many of a column's numbers are below a value."""
    values, row, bucket = columns.values, u64(j), _bucket(columns, value)
    start, stop = u64(columns.starts[row, bucket]), u64(columns.starts[row, bucket + u64(1)])
    size = u64(values.shape[1])  # numba compares a signed number with an unsigned one as floats.
    while stop - start > SCANNED or (start < stop and start + SCANNED > size):
        middle = (start + stop) >> u64(1)
        is_below = values[row, middle] <= value if with_equals else values[row, middle] < value
        start, stop = (middle + u64(1) if is_below else start), (stop if is_below else middle)
    count = np.int64(start)
    if start + SCANNED <= size:  # A scan of a fixed length has no branch to mispredict.
        for at in range(SCANNED):
            other = values[row, start + at]
            count += other <= value if with_equals else other < value
    return int(count)


@compiled
def ranks(columns: SortedColumns, values: Array) -> Array:
    """Return each value's rank in its column, from 0 to 1, interpolated from midranks."""
    ordered, count = columns.values, columns.values.shape[1]
    if len(ordered) != len(values):
        raise ValueError(MISMATCH)
    found = np.empty(values.shape)
    for j in range(len(values)):
        for i in range(values.shape[1]):
            above = min(_count(columns, j, values[j, i], False), count - 1)
            high, low = ordered[j, above], ordered[j, max(above - 1, 0)]
            # Only among ties is there more to search.
            is_tied = ordered[j, min(above + 1, count - 1)] == high
            rank = (above + (_count(columns, j, high, True) if is_tied else above + 1)) / 2
            if low < values[j, i] < high:
                is_tied = ordered[j, max(above - 2, 0)] == low
                lower = (above + (_count(columns, j, low, False) if is_tied else above - 1)) / 2
                rank -= (rank - lower) * (high - values[j, i]) / (high - low)
            found[j, i] = rank / count
    return found


@compiled
def local_medians(columns: SortedColumns, values: Array, widths: Array) -> Array:
    """Replace each value by the lower median of its column's numbers within its width."""
    if not len(columns.values) == len(values) == len(widths):
        raise ValueError(MISMATCH)
    found = values.copy()
    for j in range(len(values)):
        for i in range(values.shape[1]):
            start = _count(columns, j, values[j, i] - widths[j], False)
            stop = _count(columns, j, values[j, i] + widths[j], True)
            if start < stop:
                found[j, i] = columns.values[j, (start + stop - 1) >> 1]
    return found


@compiled
def counts_within(columns: SortedColumns, values: Array, widths: Array) -> Array:
    """Count each column's numbers within each width of each value, as widths × columns × values."""
    if len(columns.values) != len(values):
        raise ValueError(MISMATCH)
    counts = np.empty((len(widths), *values.shape))
    for j in range(len(values)):
        for at, width in enumerate(widths):
            if at and width == widths[at - 1]:
                counts[at, j] = counts[at - 1, j]
                continue
            for i in range(values.shape[1]):
                stop = _count(columns, j, values[j, i] + width, True)
                counts[at, j, i] = stop - _count(columns, j, values[j, i] - width, False)
    return counts


@compiled
def raise_chance_dips(
    counts: Array, columns: SortedColumns, values: Array, widths: Array, steps: Array
) -> None:
    """Raise each of `counts_within` to what a smooth column would have, unless it is far lower.

    A sample lacks some ordinary values by chance, which would otherwise always be alarms. Raised by
    a standard deviation more, they tie with most values beside them. The test is Chernoff's bound
    on a Poisson count, with Bonferroni's correction for the sample's size.
    """
    is_aligned = len(columns.values) == len(values) == len(steps)
    if counts.shape != (len(widths), *values.shape) or not len(widths) or not is_aligned:
        raise ValueError(MISMATCH)
    significant = np.log(columns.values.shape[1] / CHANCE)
    for j in np.flatnonzero(steps):
        # Among whole numbers, a window in effect reaches half-way to the next one outside it.
        reaches = (widths // steps[j] + 0.5) * steps[j]
        for i in range(values.shape[1]):
            if not (counts[0, j, i] or _is_on_grid(columns, j, values[j, i], steps[j], widths[0])):
                continue
            last, expected, raised = 0.0, 0.0, 0.0
            for at, reach in enumerate(reaches):
                if reach != last:
                    last, expected = reach, expected_count(columns, j, values[j, i], reach)
                    raised = expected + np.sqrt(expected)
                count = counts[at, j, i]
                if count < raised:
                    surprise = expected - count + (count * np.log(count / expected) if count else 0)
                    counts[at, j, i] = count if surprise > significant else raised


@uncounted
def expected_count(columns: SortedColumns, j: int, value: float, reach: float) -> float:
    """Within ``reach``, at the density on the value's sparser side, so that an edge stays sharp."""
    far = SURROUNDINGS * reach
    below = _count(columns, j, value - reach, False) - _count(columns, j, value - far, False)
    above = _count(columns, j, value + far, True) - _count(columns, j, value + reach, True)
    return min(below, above) * (2 / (SURROUNDINGS - 1))


@uncounted
def _is_on_grid(columns: SortedColumns, j: int, value: float, step: float, slack: float) -> bool:
    """Whether a value is whole steps from the column's others, as 47 is and 47.5 is not."""
    below = columns.values[j, max(_count(columns, j, value - slack, False) - 1, 0)]
    offset = (value - below) % step
    return bool(min(offset, step - offset) <= slack)


@compiled
def interpolated(values: Array, knots: Array, levels: Array) -> Array:
    """`np.interp`, for each row of the three."""
    if knots.shape != levels.shape or len(values) != len(knots) or not knots.shape[1]:
        raise ValueError(MISMATCH)
    found, places = np.empty(values.shape), np.empty(values.shape[1], np.uint32)
    slopes = np.zeros(knots.shape[1])
    for j in range(len(values)):
        own, row, heights = knots[j], values[j], levels[j]
        for k in range(len(own) - 1):
            run = own[k + 1] - own[k]
            slopes[k] = (heights[k + 1] - heights[k]) / run if run else 0
        places[:], size = 0, len(own)
        while size > 1:  # All the values take each step of the search together, which vectorises.
            half = np.uint32(size >> 1)
            for i in range(len(row)):
                places[i] += half if own[places[i] + half] <= row[i] else np.uint32(0)
            size -= size >> 1
        for i in range(len(row)):
            at = places[i]
            found[j, i] = heights[at] + slopes[at] * max(min(row[i], own[-1]) - own[at], 0)
    return found


@compiled
def nearest_in_groups(
    points: Array, queries: Array, own: Array, groups: int
) -> tuple[Array, Array]:
    """Return each query's L1 distance to the nearest point of each group, and that point's index.

    Point i is column i of ``points``, and is in group i mod ``groups``. A query skips the
    point whose index is its ``own``.
    """
    width, count = points.shape
    if queries.shape != (len(own), width) or not 0 < groups <= count:
        raise ValueError(MISMATCH)
    best = np.full((len(queries), groups), np.inf, f32)
    nearest = np.zeros((len(queries), groups), np.int32)
    size, whole = ROUNDS * groups, width - width % 4
    tile, sums = np.empty((width, size), f32), np.empty(size, f32)
    for start in range(0, count, size):
        # Unsigned indices need no test for being negative, and slices would count references.
        base, filled = u64(start), u64(min(size, count - start))
        tile[:, filled:] = np.inf
        for j in range(width):
            for at in range(filled):
                tile[j, at] = points[j, base + at]
        for i in range(len(queries)):
            sums[:] = 0
            for j in range(0, whole, 4):  # Four columns a pass save most of the loads and stores.
                w, x, y, z = queries[i, j], queries[i, j + 1], queries[i, j + 2], queries[i, j + 3]
                for at in range(u64(size)):
                    sums[at] += (
                        abs(tile[j, at] - w)
                        + abs(tile[j + 1, at] - x)
                        + abs(tile[j + 2, at] - y)
                        + abs(tile[j + 3, at] - z)
                    )
            for j in range(whole, width):
                w = queries[i, j]
                for at in range(u64(size)):
                    sums[at] += abs(tile[j, at] - w)
            if start <= own[i] < start + size:
                sums[own[i] - start] = np.inf
            for group in range(u64(groups)):
                least, index = best[i, group], nearest[i, group]
                for turn in range(ROUNDS):
                    distance = sums[u64(turn * groups) + group]
                    # With 32-bit terms, twice as many fit in a vector.
                    point = i32(i32(start + turn * groups) + i32(group))
                    index = point if distance < least else index
                    least = distance if distance < least else least
                best[i, group], nearest[i, group] = least, index
    return best, nearest


@compiled
def batch_invariant_product(rows: Array, matrix: Array) -> Array:
    """``rows @ matrix``, with the same rounding in a batch of any size, which BLAS lacks."""
    if rows.shape[1] != len(matrix):
        raise ValueError(MISMATCH)
    found = np.zeros((len(rows), matrix.shape[1]), f32)
    for i in range(len(rows)):
        for j in range(len(matrix)):
            value, line, total = rows[i, j], matrix[j], found[i]
            for at in range(len(line)):
                total[at] += value * line[at]
    return found


@compiled
def batch_invariant_sum(series: Array) -> Array:
    """``series.sum(axis=0)``, in the same order in a batch of any size, which NumPy lacks."""
    totals = np.zeros(series.shape[1])
    for terms in series:
        for i in range(len(totals)):
            totals[i] += terms[i]
    return totals
