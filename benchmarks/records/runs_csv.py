"""runs.csv: a row for each scenario, point of a sweep, detector and repeat."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import CEILINGS, METRICS, Mix, ceilings, measure, threshold_for
from occbench.benchmarks.outcome import Failure, Outcome
from occbench.benchmarks.planning.suite import Point
from occbench.benchmarks.records.run_json import RunRecord
from occbench.benchmarks.run_columns import COUNTS, TEXT
from occbench.common.spreadsheets import unescaped
from occbench.detectors.thresholds import Threshold, is_rate, rate_shortfall

OK = "ok"
NOT_RUN = "it was in none of the merged runs"


def columns(record: RunRecord) -> list[str]:
    return [
        *("scenario", *record.axes, "detector", "repeat", "status"),
        *_figures(record),
        *COUNTS,
        *("threshold", "warnings", "trial"),
    ]


def run_row(
    outcome: Outcome | Failure, rule: Threshold, metric: str, mix: Mix | None = None
) -> dict[str, Any]:
    if isinstance(outcome, Outcome) and not outcome.serves(rule):
        outcome = Failure("it has no boundary of its own, so the threshold cannot be 'native'")
    if isinstance(outcome, Failure):
        return {"status": outcome.reason, "threshold": str(rule), "warnings": ""}
    test = outcome.test
    cut, held_out = (
        threshold_for(outcome, test, rule, metric, mix),
        len(outcome.calibration.held_out),
    )
    shortfall = rate_shortfall(float(rule), held_out) if is_rate(rule) else None
    return {
        **measure(outcome, test, cut, mix),
        **ceilings(test, mix),
        "status": OK,
        "fit_seconds": round(outcome.fit_seconds, 4),
        "score_seconds": round(outcome.score_seconds, 4),
        "true_contamination": outcome.contamination,
        "n_train": outcome.n_train,
        "n_calibration": outcome.n_calibration,
        "n_test": len(test.normal) + len(test.anomalous),
        "n_test_normal": len(test.normal),
        "n_flagged": np.count_nonzero(test.normal < cut) + np.count_nonzero(test.anomalous < cut),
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
    types = dict.fromkeys(COUNTS, "Int64") | dict.fromkeys(_figures(record), "float")
    return pd.DataFrame(rows, columns=columns(record)).astype(types | {"repeat": "int"})


def read_cells(path: Path) -> pd.DataFrame:
    """Return the file's cells as text."""
    content = path.read_bytes()
    try:
        if not content.endswith(b"\n"):
            raise ValueError("it is empty, or ends in the middle of a row")
        # NA could be a name.
        cells = pd.read_csv(io.BytesIO(content), dtype=object, keep_default_na=False)
        return cells.rename(columns=unescaped)
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def parsed(cells: pd.DataFrame, record: RunRecord, path: Path) -> pd.DataFrame:
    """Give each column its type, and refuse any rows but the ones that the record promises."""
    cells = cells.assign(
        **{name: "" for name in _figures(record) if _is_newer(name, cells, record)}
    )
    if missing := [column for column in columns(record) if column not in cells]:
        raise ValueError(f"{path} has no column {missing[0]}")
    try:
        typed = {name: _typed(cells[name], name, record) for name in columns(record)}
        runs = runs_frame(pd.DataFrame(typed).to_dict("records"), record)
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    keys = ["scenario", *record.axes, "detector", "repeat"]
    promised = {
        (config.scenario, *in_columns(config.point).values(), config.label, repeat)
        for config in record.configs
        for repeat in range(record.repeats)
    }
    if len(runs) != len(promised) or set(runs[keys].itertuples(index=False)) != promised:
        raise ValueError(
            f"{path} does not have one row for each scenario, detector and repeat in run.json: "
            f"it has {len(runs):,} rows, for {len(promised):,} trials"
        )
    return runs


def _figures(record: RunRecord) -> list[str]:
    return [*METRICS, *record.own_metrics, *CEILINGS.values(), "true_contamination"]


def _is_newer(name: str, cells: pd.DataFrame, record: RunRecord) -> bool:
    """Whether a missing column may be one that occbench gained after the file was written."""
    return name not in cells and name not in (record.metric, *record.own_metrics)


def _typed(cells: pd.Series, name: str, record: RunRecord) -> pd.Series:
    if name in TEXT:
        return cells.map(unescaped)
    if name not in record.axes:
        return cells.map(lambda text: float(text or "nan"))
    values = [in_columns({name: value})[name] for value in record.axes[name]]
    spellings = {str(float(v)): v for v in values if type(v) is int} | {str(v): v for v in values}
    return cells.map(unescaped).map(spellings)
