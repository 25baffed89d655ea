"""How a detector's time and memory grow with ten times the rows."""

from functools import partial
from typing import Any

import numpy as np
from measuring import Work, measure, timed
from parts import Part, table

from occbench.common.arrays import Array
from occbench.datasets import load_scenario
from occbench.detectors import create
from occbench.detectors._numerics.rows import distinct_rows

SIZES, JITTER, SCORED_ROWS, WARM_UP_ROWS, LIMIT = (80_000, 800_000), 0.01, 10_000, 1100, 300
METHOD = f"""\
The detector fits with its default parameters and the `mean-std` threshold, so on every row, and \
then scores {SCORED_ROWS:,} more. The rows are KDD's normal ones, drawn with replacement, with \
each value scaled by its own {JITTER:.0%} of Gaussian noise so that no two are equal. Each size \
runs in a fresh process on one thread, after a small warm-up fit, and is stopped after {LIMIT} \
s. Times are CPU seconds, and for a short case the best of a few runs. Memory is the peak above \
what the process held with its rows loaded; for a case that was stopped, it is the peak until \
then."""


def generated(n_rows: int) -> Array:
    real, rng = load_scenario("kdd-satan").normal, np.random.default_rng(0)
    X = real[rng.integers(len(real), size=n_rows)]
    for block in np.array_split(X, 100):
        block *= rng.normal(1, JITTER, block.shape)
    if len(distinct_rows(X)[0]) < n_rows:
        raise RuntimeError("some generated rows are equal, which would flatter the detectors")
    return X


def prepare(name: str, n_rows: int) -> Work:
    train, test = np.split(generated(n_rows + SCORED_ROWS), [n_rows])
    model = create(name, threshold="mean-std", random_state=0)
    model.fit(train[:WARM_UP_ROWS]).score_samples(test[:10])
    return lambda: timed(lambda: model.fit(train).score_samples(test))[0]


def detector(name: str, share: float) -> Part:
    rows: list[dict[str, Any]] = []
    for n_rows in (round(share * size) for size in SIZES):
        run = measure(partial(prepare, name, n_rows), LIMIT)
        rows.append({"rows": n_rows, "seconds": run.result, "added_mb": run.peak_mb - run.start_mb})

    def time(seconds: float | None) -> str:
        if seconds is None:
            return f"over {LIMIT} s"
        return f"{seconds:.1f} s ({seconds / rows[0]['seconds']:.1f}×)"

    shown = [row | {"time": time(row["seconds"])} for row in rows]
    columns = {"Rows": "{rows:,}", "Time": "{time}", "Memory": "{added_mb:.0f} MB"}
    return Part(f"`{name}` at ten times the rows", rows, [METHOD, table(shown, columns)])
