"""The members' inner loops, compiled. Their arrays may come from a file, so each checks shapes."""

import numpy as np

from occbench.common.arrays import Array
from occbench.detectors._numerics.jit import compiled, f32

MISMATCH = "the ensemble's arrays are damaged, or were made for other columns"
ROUNDS = 8  # Points taken from each group at a time: few enough to stay in the cache.
SURROUNDINGS = 8  # How many times further than its own window a value's surroundings reach.
CHANCE = 0.01  # That a smooth column is found to have a gap anywhere.
u64 = np.uint64


@compiled
def ranks(ordered: Array, values: Array) -> Array:
    """Return each value's rank in its sorted column, from 0 to 1, interpolated from midranks."""
    count = ordered.shape[1]
    if len(ordered) != len(values) or not count:
        raise ValueError(MISMATCH)
    found = np.empty(values.shape)
    for j in range(len(values)):
        column = ordered[j]
        for i in range(values.shape[1]):
            above = min(_below(column, values[j, i], 0, count), count - 1)
            high, low = column[above], column[max(above - 1, 0)]
            rank = (above + _up_to(column, high, above)) / 2
            if low < values[j, i] < high:
                lower = (above + _down_to(column, low, above)) / 2
                rank -= (rank - lower) * (high - values[j, i]) / (high - low)
            found[j, i] = rank / count
    return found


@compiled
def local_medians(ordered: Array, values: Array, widths: Array) -> Array:
    """Replace each value by the lower median of its sorted column's numbers within its width."""
    if not len(ordered) == len(values) == len(widths):
        raise ValueError(MISMATCH)
    found = values.copy()
    for j in range(len(values)):
        column, width = ordered[j], widths[j]
        for i in range(values.shape[1]):
            start = _below(column, values[j, i] - width, 0, len(column))
            stop = _up_to(column, values[j, i] + width, start)
            if start < stop:
                found[j, i] = column[(start + stop - 1) >> 1]
    return found


@compiled
def counts_within(column: Array, values: Array, widths: Array) -> Array:
    """Count the sorted ``column``'s numbers within each of the growing widths of each value."""
    counts = np.empty((len(widths), len(values)), np.int32)
    for i in range(len(values)):
        start = stop = _below(column, values[i], 0, len(column))
        for at in range(len(widths)):
            start = _down_to(column, values[i] - widths[at], start)
            stop = _up_to(column, values[i] + widths[at], stop)
            counts[at, i] = stop - start
    return counts


@compiled
def raise_chance_dips(
    counts: Array, column: Array, values: Array, widths: Array, step: float
) -> None:
    """Raise each of `counts_within` to what a smooth column would have, unless it is far lower.

    A sample lacks some ordinary values by chance, which would otherwise always be alarms. Raised by
    a standard deviation more, they tie with most values beside them. The test is Chernoff's bound
    on a Poisson count, with Bonferroni's correction for the sample's size.
    """
    if counts.shape != (len(widths), len(values)) or not len(widths) * len(column):
        raise ValueError(MISMATCH)
    significant = np.log(len(column) / CHANCE)
    for i in range(len(values)):
        if not (counts[0, i] or _is_on_grid(column, values[i], step, widths[0])):
            continue
        last, expected = 0.0, 0.0
        for at in range(len(widths)):
            # Among whole numbers, a window in effect reaches half-way to the next one outside it.
            reach = (widths[at] // step + 0.5) * step
            if reach != last:
                last, expected = reach, expected_count(column, values[i], reach)
            count, raised = counts[at, i], expected + np.sqrt(expected)
            if count < raised:
                divergence = expected - count + (count * np.log(count / expected) if count else 0)
                counts[at, i] = count if divergence > significant else raised


@compiled
def expected_count(column: Array, value: float, reach: float) -> float:
    """Within ``reach``, at the density on the value's sparser side, so that an edge stays sharp."""
    start = _below(column, value - reach, 0, len(column))
    stop = _up_to(column, value + reach, start)
    below = start - _down_to(column, value - SURROUNDINGS * reach, start)
    above = _up_to(column, value + SURROUNDINGS * reach, stop) - stop
    return min(below, above) * (2 / (SURROUNDINGS - 1))


@compiled
def _is_on_grid(column: Array, value: float, step: float, tolerance: float) -> bool:
    """Whether a value is whole steps from the column's others, as 47 is and 47.5 is not."""
    below = column[max(_below(column, value - tolerance, 0, len(column)) - 1, 0)]
    offset = (value - below) % step
    return bool(min(offset, step - offset) <= tolerance)


@compiled
def _below(column: Array, value: float, start: int, stop: int) -> int:
    while start < stop:
        middle = (start + stop) >> 1
        is_below = column[middle] < value
        start, stop = (middle + 1 if is_below else start), (stop if is_below else middle)
    return start


@compiled
def _down_to(column: Array, value: float, start: int) -> int:
    """The first place at or before ``start`` from which nothing is below ``value``."""
    step = 1
    while start - step >= 0 and column[start - step] >= value:
        start, step = start - step, 2 * step
    return _below(column, value, max(start - step + 1, 0), start)


@compiled
def _up_to(column: Array, value: float, stop: int) -> int:
    """The first place at or after ``stop`` that is above ``value``."""
    step = 1
    while stop + step <= len(column) and column[stop + step - 1] <= value:
        stop, step = stop + step, 2 * step
    return _below(column, np.nextafter(value, np.inf), stop, min(stop + step - 1, len(column)))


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
    sums = np.empty(ROUNDS * groups, f32)
    whole = width - width % 4
    for start in range(0, count, len(sums)):
        # Unsigned indices need no test for being negative, and slices would count references.
        base, size = u64(start), u64(min(len(sums), count - start))
        for i in range(len(queries)):
            sums[:] = 0
            for j in range(0, whole, 4):  # Four columns a pass save most of the loads and stores.
                w, x, y, z = queries[i, j], queries[i, j + 1], queries[i, j + 2], queries[i, j + 3]
                for at in range(size):
                    sums[at] += (
                        abs(points[j, base + at] - w)
                        + abs(points[j + 1, base + at] - x)
                        + abs(points[j + 2, base + at] - y)
                        + abs(points[j + 3, base + at] - z)
                    )
            for j in range(whole, width):
                w = queries[i, j]
                for at in range(size):
                    sums[at] += abs(points[j, base + at] - w)
            for at in range(size, u64(len(sums))):
                sums[at] = np.inf
            if start <= own[i] < start + len(sums):
                sums[own[i] - start] = np.inf
            for group in range(u64(groups)):
                least, index = best[i, group], nearest[i, group]
                for turn in range(ROUNDS):
                    slot = u64(turn * groups) + group
                    index = np.int32(base + slot) if sums[slot] < least else index
                    least = sums[slot] if sums[slot] < least else least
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
