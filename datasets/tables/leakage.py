"""Find target leakage: columns that reveal the label, alone or together.

These are codes and flags written by whoever knew the answer. A measurement varies among normal
rows, so however well it separates the classes, it is never one of them.
"""

from os.path import commonprefix

import numpy as np
from numpy.typing import NDArray

from occbench.datasets.spelling import words
from occbench.datasets.tables.columns import FEW_VALUES, Column, are_whole
from occbench.datasets.tables.parsing import Mask

FEWEST_ROWS = 5  # Of each class, and of each category. Fewer may agree by chance.
# A flag leaks if, taken as a classifier of anomalies, it does at least this well.
PRECISION, FALSE_POSITIVE_RATE = 0.95, 0.01
RECALL_ALONE, RECALL_TOGETHER = 0.95, 0.75
MOST_OVERLAP = 1.5  # Flags per anomaly. Fault codes seldom overlap, but real symptoms do.


def find(
    columns: list[Column], label: str | None, is_normal: Mask, is_anomalous: Mask
) -> dict[str, str]:
    """Return the columns that leak, each with a few words on how."""
    if not label or min(is_normal.sum(), is_anomalous.sum()) < FEWEST_ROWS:
        return {}
    rows = is_normal | is_anomalous
    is_anomaly = is_anomalous[rows]
    used = {each.field.name: each for each in columns if each.values.ndim == 1}
    marks = {name: _flagged_rows(column.values[rows], is_anomaly) for name, column in used.items()}
    flags = {name: marked for name, marked in marks.items() if marked is not None}
    precise = {name: flags[name] for name in flags if _is_precise(flags[name], is_anomaly)}

    alone = [name for name, marked in precise.items() if marked[is_anomaly].mean() >= RECALL_ALONE]
    alone += [
        name
        for name, column in used.items()
        if column.field.type == "string" and _determines_the_label(column.values[rows], is_anomaly)
    ]
    parts = [name for name in precise if name not in alone]
    counts = sum((precise[name] for name in parts), np.zeros(rows.sum()))[is_anomaly]
    if (
        len(parts) < 2
        or (counts > 0).mean() < RECALL_TOGETHER
        or counts[counts > 0].mean() > MOST_OVERLAP
    ):
        parts = [name for name in parts if words(name).startswith(words(label) + " ")]
    together = parts + [name for name in flags if _is_named_like(name, parts)]

    why = dict.fromkeys(together, "target leakage, with other flags")
    return why | dict.fromkeys(alone, "target leakage")


def _flagged_rows(values: NDArray[np.float64], is_anomaly: Mask) -> Mask | None:
    """If the normal rows nearly all have one code, or are empty, return the rows that differ."""
    is_empty = np.isnan(values)
    if is_empty[~is_anomaly].mean() >= 1 - FALSE_POSITIVE_RATE:  # Such as the cost of a repair.
        return ~is_empty
    filled = values[~is_empty]
    if not are_whole(filled) or len(np.unique(filled)) > FEW_VALUES:
        return None
    marked = ~is_empty & (values != np.nanmedian(values[~is_anomaly]))
    return marked if marked[~is_anomaly].mean() <= FALSE_POSITIVE_RATE else None


def _is_precise(marked: Mask, is_anomaly: Mask) -> bool:
    return bool(marked.any() and is_anomaly[marked].mean() >= PRECISION)


def _determines_the_label(codes: NDArray[np.float64], is_anomaly: Mask) -> bool:
    """Whether no category is both normal and anomalous, as when it is a finer label."""
    normal, anomalous = (
        np.unique(np.nan_to_num(codes[side], nan=-1)) for side in (~is_anomaly, is_anomaly)
    )
    is_enough = 2 * FEWEST_ROWS * (len(normal) + len(anomalous)) <= len(codes)
    return is_enough and not np.isin(anomalous, normal).any()


def _is_named_like(name: str, family: list[str]) -> bool:
    """Whether it shares a family's prefix and suffix, as "fault_c" does even if it is never set."""
    start = commonprefix(family)  # noqa: RUF071
    end = commonprefix([each[::-1] for each in family])[::-1]  # noqa: RUF071
    if len(family) < 2 or not (start or end) or not (name.startswith(start) and name.endswith(end)):
        return False
    return len(start + end) >= 3 or {len(each) for each in family} == {len(name)}
