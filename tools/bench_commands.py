"""Time every command, through the command line and through Python, beside a plain rival."""

import os
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measuring import Work, measure, measure_command, measure_python, quickest, timed
from parts import Part, table

SHAPES = (10, 24), (200_000, 24), (1_000_000, 4), (1_000_000, 24), (5_000, 500)
N_RECORDS = 200
# Each is a command, the same in Python, and the rival's code.
ON_DATA = {
    "fit": (
        "fit rows.csv --out model",
        "occbench.fit('rows.csv').save('model')",
        "IsolationForest(contamination=0.05).fit(pd.read_csv('rows.csv').select_dtypes('number'))",
    ),
    "score": (
        "score model new.csv --out scored.csv",
        "occbench.score_file('model', 'new.csv', 'scored.csv')",
        "rows = pd.read_csv('new.csv'); forest = joblib.load('forest'); "
        "rows.assign(score=forest.score_samples(rows.select_dtypes('number'))).to_csv('rival.csv')",
    ),
    "schema": ("schema rows.csv", "occbench.schema('rows.csv')", "pd.read_csv('rows.csv')"),
    "scan": (
        "scan rows.csv --out ranked.csv",
        "occbench.scan('rows.csv', out='ranked.csv')",
        "rows = pd.read_csv('rows.csv'); X = rows.select_dtypes('number'); "
        "rows.assign(score=IsolationForest().fit(X).score_samples(X)).to_csv('rival.csv')",
    ),
}
IMPORTS = "import joblib, pandas as pd; from sklearn.ensemble import IsolationForest"
WITHOUT_DATA = (
    "list",
    "leaderboard",
    "data digits",
    "check knn",
    "run demo --detectors knn --jobs 1 --out first --fresh",
    "run demo --detectors pca --jobs 1 --out second --fresh",
    "table first",
    "report first",
    "verify first --jobs 1",
    "scores first --out {new}.csv",
    "merge first second --out {new}",
)
METHOD = """\
The files are CSV, of correlated log-normal and Gaussian columns with four decimals; a log also \
has a clock and autocorrelation. The rival reads with `pandas.read_csv`. For `fit` it then fits \
scikit-learn's `IsolationForest(contamination=0.05)`, and for `score` and `scan` it also scores \
and writes. Each cell is occbench's CPU seconds on one thread, and its ratio to the rival's: as \
whole processes for a command, and after a warm-up in Python. Memory is the command's peak, and \
its ratio to the rows as float64. One record goes to `Model.predict` or, for a log, \
`Monitor.score`, beside \
`IsolationForest.predict`."""


def generated(n_rows: int, width: int, is_log: bool) -> pd.DataFrame:
    rng = np.random.default_rng(width)
    values = rng.normal(size=(n_rows, width)) @ rng.normal(size=(width, width)) / width**0.5
    rows = pd.DataFrame(values).add_prefix("x")
    rows = rows.ewm(alpha=0.2).mean() if is_log else rows
    rows.iloc[:, ::3] = np.exp(rows.iloc[:, ::3])
    time = pd.date_range("2026-01-01", periods=n_rows, freq="min")
    return rows.round(4).assign(**{"time": time} if is_log else {})


def _write_files(folder: Path, n_rows: int, width: int, is_log: bool) -> None:
    import joblib
    from bench_compare import write
    from sklearn.ensemble import IsolationForest

    folder.mkdir(exist_ok=True)
    rows = generated(2 * n_rows, width, is_log)
    write(rows[:n_rows], folder / "rows.csv")
    write(rows[n_rows:], folder / "new.csv")
    joblib.dump(IsolationForest().fit(rows[:1000].select_dtypes("number")), folder / "forest")


def _prepared(folder: Path, code: str) -> Work:
    """Warm up on the small files, then time the same code on the others."""
    space: dict[str, Any] = {}
    os.chdir(folder / "small")
    exec(f"import occbench; {IMPORTS}; {code}", space)
    os.chdir(folder)
    return lambda: timed(partial(exec, code, space))[0]


def _records(folder: Path, is_log: bool) -> Work:
    import joblib

    import occbench

    rows, model = pd.read_csv(folder / "new.csv", nrows=4 * N_RECORDS), folder / "model"
    judge = occbench.Monitor(model).score if is_log else occbench.load(model).predict
    records, one = iter(rows.to_dict("records")), rows[:1].select_dtypes("number")
    rival = partial(joblib.load(folder / "forest").predict, one)
    sides: list[Work] = [lambda: judge(next(records)), rival]
    for side in sides:
        side()

    def seconds(side: Work) -> float:
        return timed(lambda: [side() for _ in range(N_RECORDS)])[0] / N_RECORDS

    return lambda: list(map(seconds, sides))


def _on_data(folder: Path, n_rows: int, width: int, is_log: bool) -> Iterator[dict[str, Any]]:
    _write_files(folder, n_rows, width, is_log)
    _write_files(folder / "small", 300, width, is_log)
    shape = {"data": "log" if is_log else "table", "rows": n_rows, "columns": width}
    for name, (command, code, rival) in ON_DATA.items():
        row: dict[str, Any] = {"work": name} | shape
        for side, each in {"python": code, "python_rival": rival}.items():
            row[side] = measure(partial(_prepared, folder, each)).result
        row["command"], row["peak_mb"], _ = measure_command(folder, *command.split())
        row["command_rival"] = measure_python(folder, "-c", f"{IMPORTS}; {rival}")[0]
        yield row | {"peak_ratio": row["peak_mb"] * 1e6 / (8 * n_rows * width)}
    if width == SHAPES[0][1] and 4 * N_RECORDS <= n_rows < 1_000_000:
        own, rival = measure(partial(_records, folder, is_log)).result
        yield {"work": "one record"} | shape | {"python": own, "python_rival": rival}


def _without_data(folder: Path) -> Iterator[dict[str, Any]]:
    unit = quickest(lambda: measure_python(folder, "-c", "import pandas")[0])
    names = map(str, range(99))
    for command in WITHOUT_DATA:

        def seconds(command: str = command) -> float:
            return measure_command(folder, *command.format(new=next(names)).split())[0]

        work = re.split(" --(?!detectors)", command)[0]
        yield {"work": work, "command": min(seconds(), seconds()), "command_rival": unit}


def commands(share: float) -> Part:
    rows: list[dict[str, Any]] = []
    for (n_rows, width), is_log in ((shape, kind) for shape in SHAPES for kind in (False, True)):
        with tempfile.TemporaryDirectory() as scratch:
            if n_rows > 10 or not is_log:  # Ten rows are too few for a log.
                rows += _on_data(Path(scratch), max(10, round(share * n_rows)), width, is_log)
    with tempfile.TemporaryDirectory() as scratch:
        others = list(_without_data(Path(scratch)))

    def cells(row: dict[str, Any]) -> dict[str, Any]:
        found = {
            way: f"{row[way]:.3g} s ({row[way] / row[f'{way}_rival']:.2f}×)" if way in row else ""
            for way in ("command", "python")
        }
        is_large = "peak_mb" in row and row["rows"] > 10
        memory = f"{row['peak_mb']:,.0f} MB ({row['peak_ratio']:.0f}×)" if is_large else ""
        return row | found | {"memory": memory}

    columns = {"Work": "{work}", "Data": "{data}", "Rows": "{rows:,}", "Columns": "{columns}"}
    columns |= {"Command": "{command}", "Python": "{python}", "Memory": "{memory}"}
    paragraphs = [
        METHOD,
        table([*map(cells, rows)], columns),
        "The other commands, beside a process that only imports pandas:",
        table([*map(cells, others)], {"Work": "`{work}`", "Command": "{command}"}),
    ]
    return Part("Every command", rows + others, paragraphs)
