"""Time `compare` with its defaults, on a large generated table."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
from measuring import Work, measure, measure_command, timed
from parts import Part, table
from sklearn.neighbors import LocalOutlierFactor

COLUMNS, COMPARED_ROWS, ANOMALY_SHARE = 20, 100_000, 0.02
WARM_UP_ROWS = 2000  # A first run compiles the loops.
COMPARE = "compare", "rows.csv", "--label", "is_anomaly", "--normal", "0", "--jobs", "1"
COMPARE_METHOD = f"""\
`occbench {" ".join(COMPARE)}` runs on a file of {COLUMNS} Gaussian columns, in which \
{ANOMALY_SHARE:.0%} of the rows are anomalies with twice the spread. Its time is the CPU seconds \
of all its processes, from their start to the finished report. The unit is one fit of \
scikit-learn's `LocalOutlierFactor` to 80% of the normal rows, with its scoring of the rest, on \
one thread, in the same run."""


def generated(n_rows: int, seed: int, anomaly_share: float = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    is_anomaly = rng.random(n_rows) < anomaly_share
    values = rng.normal(size=(n_rows, COLUMNS)) * np.where(is_anomaly, 2, 1)[:, None]
    rows = pd.DataFrame(values.round(5)).add_prefix("x")
    return rows.assign(is_anomaly=is_anomaly.astype(int)) if anomaly_share else rows


def write(rows: pd.DataFrame, path: Path) -> None:
    pyarrow.csv.write_csv(pyarrow.table(rows), path)  # pandas takes ten times as long.


def prepare_unit(n_rows: int) -> Work:
    X, later = np.split(generated(n_rows, seed=0).to_numpy(), [int(0.8 * n_rows)])
    return lambda: timed(lambda: LocalOutlierFactor(novelty=True).fit(X).score_samples(later))[0]


def compare(share: float) -> Part:
    for n_rows in WARM_UP_ROWS, round(share * COMPARED_ROWS):
        with tempfile.TemporaryDirectory() as scratch:
            write(rows := generated(n_rows, 0, ANOMALY_SHARE), Path(scratch, "rows.csv"))
            repeats = ("--repeats", "2") if n_rows == WARM_UP_ROWS else ()
            seconds, peak, _ = measure_command(Path(scratch), *COMPARE, *repeats, "--out", "out")
            runs = pd.read_csv(Path(scratch, "out", "runs.csv"))
    unit = measure(partial(prepare_unit, int((rows["is_anomaly"] == 0).sum()))).result
    row = {"rows": n_rows, "repeats": runs["repeat"].nunique(), "seconds": seconds, "peak_mb": peak}
    row |= {"unit_seconds": unit, "units": seconds / unit}
    columns = {
        "Rows": "{rows:,}",
        "Repeats": "{repeats}",
        "`compare`": "{seconds:.0f} s, {peak_mb:.0f} MB",
        "One LOF fit and score": "{unit_seconds:.1f} s",
        "Ratio": "{units:.1f}",
    }
    each = runs.groupby("detector", as_index=False)[["fit_seconds", "score_seconds"]].mean()
    times = {
        "Detector": "{detector}",
        "Fit": "{fit_seconds:.2f} s",
        "Score": "{score_seconds:.2f} s",
    }
    note = "Each detector's mean time in a repeat, which includes any work that it reused:"
    paragraphs = [
        COMPARE_METHOD,
        table([row], columns),
        note,
        table(each.to_dict("records"), times),
    ]
    return Part("A default `compare`", [row], paragraphs)
