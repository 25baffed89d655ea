"""runs.csv: a row for each scenario, point of a sweep, detector and repeat."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import (
    CEILINGS,
    COUNTS,
    METRICS,
    TEXT,
    Mix,
    ceilings,
    measure,
    threshold_for,
)
from occbench.benchmarks.outcome import Failure, Outcome
from occbench.benchmarks.planning.configurations import Configuration
from occbench.benchmarks.planning.suite import Point
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord
from occbench.common.spreadsheets import unescaped
from occbench.detectors.thresholds import Threshold, is_rate, rate_shortfall

OK = "ok"
NOT_RUN = "it was in none of the merged runs"


def columns(record: RunRecord) -> list[str]:
    first = [*record.key_columns, "repeat", "status"]
    return [*first, *_float_columns(record), *COUNTS, "threshold", "warnings", "trial"]


def key_of(config: Configuration | ConfigRecord) -> dict[str, Any]:
    """A configuration's values of `RunRecord.key_columns`."""
    return {"scenario": config.scenario, **in_columns(config.point), "detector": config.label}


def rows_of(frame: pd.DataFrame, config: ConfigRecord) -> pd.DataFrame:
    """One configuration's rows of runs.csv or candidates.csv."""
    if frame.empty:
        return frame
    return frame[np.all([frame[name] == value for name, value in key_of(config).items()], axis=0)]


def row_suffix(axis: str, value: Any) -> str:
    """What a point of a sweep adds to a scenario's name where it has no column, as in "3-8 +5%"."""
    if axis == "contamination":
        return f" +{value * 100:g}%" if value else ""
    return f" {axis}={value}" if isinstance(value, str) else f" {axis}={value:.12g}"


def run_row(
    outcome: Outcome | Failure, rule: Threshold, metric: str, mix: Mix | None = None
) -> dict[str, Any]:
    if isinstance(outcome, Outcome) and not outcome.serves(rule):
        outcome = Failure("it has no boundary of its own, so the threshold cannot be 'native'")
    if isinstance(outcome, Failure):
        return {"status": outcome.reason, "threshold": str(rule), "warnings": ""}
    test, n_held_out = outcome.test, len(outcome.calibration.held_out)
    threshold = threshold_for(outcome, test, rule, metric, mix)
    shortfall = rate_shortfall(float(rule), n_held_out) if is_rate(rule) else None
    return {
        **measure(outcome, test, threshold, mix),
        **ceilings(test, mix),
        "status": OK,
        "fit_seconds": round(outcome.fit_seconds, 4),
        "score_seconds": round(outcome.score_seconds, 4),
        "true_contamination": outcome.contamination,
        "n_train": outcome.n_train,
        "n_calibration": outcome.n_calibration,
        "n_test": sum(test.sizes),
        "n_test_normal": len(test.normal),
        "n_flagged": np.count_nonzero(test.joined < threshold),
        "n_incidents": test.n_incidents,
        "normal_duplicates": outcome.normal_duplicates,
        "anomalous_duplicates": outcome.anomalous_duplicates,
        "threshold": str(rule),
        "warnings": " ".join(filter(None, [outcome.warnings, shortfall])),
    }


def in_columns(point: Point) -> dict[str, Any]:
    """A point as its columns have it: numbers and words as they are, and all else as JSON."""
    return {
        axis: value if type(value) in (int, float, str) else json.dumps(value)
        for axis, value in point.items()
    }


def runs_frame(rows: list[dict[str, Any]], record: RunRecord) -> pd.DataFrame:
    values = {name: [row.get(name, np.nan) for row in rows] for name in columns(record)}
    return _with_types(values, record)


def read_candidates(path: Path, record: RunRecord) -> pd.DataFrame:
    if not path.is_file():
        return pd.DataFrame()
    cells = read_cells(path)
    return pd.DataFrame(_values(cells, record, path, [*cells, *record.key_columns]))


def read_cells(path: Path) -> pd.DataFrame:
    """Return the file's cells as text."""
    content = path.read_bytes()
    with _reporting_damage(path):
        if not content.endswith(b"\n"):
            raise ValueError("it is empty, or ends in the middle of a row")
        # A scenario may be called NA.
        cells = pd.read_csv(io.BytesIO(content), dtype=object, keep_default_na=False)
    return cells.rename(columns=unescaped)


def parsed(cells: pd.DataFrame, record: RunRecord, path: Path) -> pd.DataFrame:
    """Give each column its type, and refuse any rows but the ones that the record promises."""
    # A built-in metric may be newer than the file, unless the run was ranked by it.
    newer = {*_float_columns(record), "n_incidents"} - {*cells, record.metric, *record.own_metrics}
    values = _values(cells, record, path, [name for name in columns(record) if name not in newer])
    with _reporting_damage(path):
        runs = _with_types(values | {name: [None] * len(cells) for name in newer}, record)
    keys, repeats = [*record.key_columns, "repeat"], range(record.repeats)
    promised = {(*key_of(each).values(), repeat) for each in record.configs for repeat in repeats}
    found = set(zip(*(values[key] for key in keys), strict=True))
    if len(runs) != len(promised) or found != promised:
        raise ValueError(
            f"{path} does not have one row for each scenario, detector and repeat in run.json: "
            f"it has {len(runs):,} rows, for {len(promised):,} trials"
        )
    return runs


def _float_columns(record: RunRecord) -> list[str]:
    return [*METRICS, *record.own_metrics, *CEILINGS.values(), "true_contamination"]


def _with_types(values: dict[str, Any], record: RunRecord) -> pd.DataFrame:
    """Converting the columns before they are in a frame is several times quicker."""
    typed: dict[str, Any] = {name: np.array(values[name], float) for name in _float_columns(record)}
    typed |= {name: pd.array(np.array(values[name], float), "Int64") for name in COUNTS}
    typed["repeat"] = np.array(values["repeat"], int)
    return pd.DataFrame({name: typed.get(name, values[name]) for name in columns(record)})


def _values(cells: pd.DataFrame, record: RunRecord, path: Path, names: list[str]) -> dict[str, Any]:
    """Read these columns' text as numbers, names or points of the sweep."""

    def read(name: str, texts: list[str]) -> list[Any]:
        if name in record.axes:
            values = [in_columns({name: value})[name] for value in record.axes[name]]
            spellings = {str(float(v)): v for v in values if type(v) is int}
            spellings |= {str(v): v for v in values}
            return [spellings.get(unescaped(text), np.nan) for text in texts]
        if name in (*TEXT, "params"):
            return list(map(unescaped, texts))
        # pandas' own parser can be out in the last digit.
        return [int(text) if text.isdigit() else float(text or "nan") for text in texts]

    if missing := [name for name in names if name not in cells]:
        raise ValueError(f"{path} has no column {missing[0]}")
    by_name = dict(zip(cells, cells.to_numpy().T.tolist(), strict=True))
    with _reporting_damage(path):
        return {name: read(name, by_name[name]) for name in names}


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
