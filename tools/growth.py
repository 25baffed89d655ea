"""How each detector's time and memory grow with ten times the rows, and what more cores give.

Run ``python tools/growth.py --out results/growth``. ``--rows 2000`` is a quick trial.
"""

import argparse
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from measuring import Work, markdown, measure, quickest, save

from occbench.datasets import load_scenario
from occbench.detectors import available, create
from occbench.detectors._numerics.rows import Array, distinct_rows

FACTOR, JITTER, SCORED_ROWS, WARM_UP_ROWS = 10, 0.01, 10_000, 1100
METHOD = """\
Each detector fits with its default parameters and the `mean-std` threshold, so on every row, and \
then scores {scored:,} more. The rows are KDD's normal ones, drawn with replacement, with each \
value scaled by its own {jitter:.0%} of Gaussian noise so that no two are equal. Each case runs \
alone in a fresh process on one thread, after a small warm-up fit, and is stopped after {limit:g} \
s. Times are by the clock, and for a short case the best of a few runs. Memory is the peak above \
what the process held with its rows loaded; for a case that was stopped, it is the peak until then.\
"""


@dataclass(frozen=True)
class Case:
    detector: str
    rows: int
    threads: int = 1


def generated(n_rows: int) -> Array:
    real, rng = load_scenario("kdd-satan").normal, np.random.default_rng(0)
    X = real[rng.integers(len(real), size=n_rows)]
    for block in np.array_split(X, 100):
        block *= rng.normal(1, JITTER, block.shape)
    if len(distinct_rows(X)[0]) < n_rows:
        raise RuntimeError("some generated rows are equal, which would flatter the detectors")
    return X


def prepare(case: Case) -> Work:
    train, test = np.split(generated(case.rows + SCORED_ROWS), [case.rows])
    model = create(case.detector, threshold="mean-std", random_state=0)
    model.fit(train[:WARM_UP_ROWS]).score_samples(test[:10])

    def seconds() -> float:
        began = time.perf_counter()
        model.fit(train).score_samples(test)
        return time.perf_counter() - began

    return partial(quickest, seconds)


def measured(case: Case, limit: float) -> dict[str, Any]:
    measurement = measure(partial(prepare, case), case.threads, limit)
    row = vars(case) | {
        "status": "ok" if measurement.result else f"over {limit:g} s",
        "seconds": measurement.result,
        "start_mb": measurement.start_mb,
        "added_mb": measurement.peak_mb - measurement.start_mb,
    }
    print(f"{case}: {duration(row)}", file=sys.stderr)
    return row


def duration(row: dict[str, Any]) -> str:
    return f"{row['seconds']:.1f} s" if row["seconds"] else row["status"]


def ratio(top: dict[str, Any], bottom: dict[str, Any]) -> str:
    return (
        f"{top['seconds'] / bottom['seconds']:.1f}×"
        if top["seconds"] and bottom["seconds"]
        else "–"
    )


def summary_row(
    small: dict[str, Any], large: dict[str, Any], threaded: dict[str, Any]
) -> dict[str, str]:
    return {
        "Detector": small["detector"],
        f"{small['rows']:,} rows": f"{duration(small)}, {small['added_mb']:.0f} MB",
        f"{large['rows']:,} rows": f"{duration(large)}, {large['added_mb']:.0f} MB",
        "Growth in time": ratio(large, small),
        f"{small['rows']:,} rows, {threaded['threads']} threads": duration(threaded),
        "Gain from threads": ratio(small, threaded),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="gets growth.csv and growth.md")
    parser.add_argument("--detectors", help="separated by commas (all)")
    parser.add_argument("--rows", type=int, default=80_000, help="the smaller size (%(default)s)")
    parser.add_argument("--limit", type=float, default=300, help="seconds a case (%(default)s)")
    options = parser.parse_args()
    names = options.detectors.split(",") if options.detectors else list(available())
    if unknown := set(names) - set(available()):
        parser.error(f"there is no detector {', '.join(sorted(unknown))}")
    options.out.mkdir(parents=True, exist_ok=True)

    # One at a time: cases that run side by side slow each other, and so distort the ratios.
    sizes = (options.rows, 1), (FACTOR * options.rows, 1), (options.rows, joblib.cpu_count())
    small, large, threaded = (
        [measured(Case(name, rows, threads), options.limit) for name in names]
        for rows, threads in sizes
    )

    table = pd.DataFrame(map(summary_row, small, large, threaded))
    method = METHOD.format(scored=SCORED_ROWS, jitter=JITTER, limit=options.limit)
    rows = pd.DataFrame([*small, *large, *threaded])
    save(options.out, "growth", rows, ["# Growth with the rows", method, markdown(table)])


if __name__ == "__main__":
    main()
