"""A results folder: runs.csv has a row for each repeat, and run.json says what was run."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from occbench.benchmarks.metrics import METRICS, measure
from occbench.benchmarks.planning.suite import Params, Published
from occbench.benchmarks.records.outcome import Failure, Outcome
from occbench.benchmarks.records.store import FILE_NAME, Store
from occbench.benchmarks.report.markup import csv_text, from_spreadsheet_text
from occbench.common.writing import write_atomically
from occbench.detectors.thresholds import Threshold, is_rate, rate_shortfall

OK = "ok"
TEXT_COLUMNS = ["scenario", "detector", "status", "threshold", "warnings", "trial"]
COLUMNS = [
    *("scenario", "detector", "repeat", "status"),
    *METRICS,
    *("score_seconds", "n_train", "n_test", "n_test_normal", "n_flagged"),
    *("normal_duplicates", "anomalous_duplicates", "threshold", "warnings", "trial"),
]
HISTOGRAM_BINS = 40


class Histogram(BaseModel):
    """The first repeat's test scores. Those beyond ``low`` and ``high`` are in the end bins."""

    low: float
    high: float
    cut: float
    normal: list[int]
    anomalous: list[int]


class CellRecord(BaseModel):
    scenario: str
    label: str
    detector: str
    params: Params
    threshold: Threshold
    searched: list[str] = []
    """The parameters that had more than one value, ``threshold`` among them."""
    search_history: list[str] = []
    search_failures: list[str] = []
    """Why candidates dropped out."""
    contamination: float = 0.0
    ignored: list[str] = []
    """The columns of a file that the suite left out."""
    note: str = ""
    histogram: Histogram | None = None


class RunRecord(BaseModel):
    format: Literal[1] = 1
    title: str = "Comparison of detectors"
    description: str = ""
    metric: str = "macro_f1"
    seed: int = 0
    train_fraction: float = 0.8
    max_train_rows: int | None = None
    validation: float = 0.0
    selection: Literal["validation", "test"] = "validation"
    store: str = "."
    """The store's folder, relative to this one."""
    unavailable: list[str] = []
    published: Published | None = None
    cells: list[CellRecord] = []


@dataclass(frozen=True, eq=False)
class Results:
    """What `run` returns, and what `Results.load` reads back."""

    folder: Path
    record: RunRecord
    runs: pd.DataFrame
    advice: dict[str, str] = field(default_factory=dict)
    """How to get each unavailable scenario. It names local paths, so it is never saved."""

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        if not (path := folder / "runs.csv").is_file():
            raise ValueError(f"{folder} has no runs.csv; give the folder that a run wrote")
        try:
            record = RunRecord.model_validate_json((folder / "run.json").read_bytes())
        except ValidationError:
            raise ValueError(
                f"{folder / 'run.json'} is damaged, or from a newer occbench"
            ) from None
        runs = pd.read_csv(path, dtype=object, keep_default_na=False)  # NA could be a name.
        if missing := [column for column in COLUMNS if column not in runs]:
            raise ValueError(f"{path} has no column {missing[0]}")
        if not len(runs) or len(runs) != runs[["scenario", "detector", "repeat"]].nunique().prod():
            raise ValueError(f"{path} does not have one row for each scenario, detector and repeat")
        for name in COLUMNS:
            is_text = name in TEXT_COLUMNS
            runs[name] = runs[name].map(from_spreadsheet_text if is_text else _number)
        return cls(folder, record, runs_frame(runs.to_dict("records")))

    def save(self) -> bool:
        """Return whether the folder held anything else before."""
        contents = {
            self.folder / "run.json": _one_cell_per_line(self.record).encode(),
            self.folder / "runs.csv": csv_text(self.runs).encode(),
        }
        stale = [
            p for p, content in contents.items() if not p.exists() or p.read_bytes() != content
        ]
        for path in stale:
            write_atomically(path, contents[path])
        return bool(stale)

    @property
    def failures(self) -> pd.DataFrame:
        """The failed trials, counted by scenario, detector and reason."""
        failed = self.runs[self.runs["status"] != OK]
        counts = failed.groupby(["scenario", "detector", "status"], sort=False).size()
        return counts.reset_index(name="count")

    def problems(self) -> list[str]:
        """Say what is missing from these results, if anything."""
        lines = [
            f"{name} is unavailable: {self.advice.get(name, 'its data could not be had')}"
            for name in self.record.unavailable
        ]
        return lines + [
            f"{detector} failed on {scenario} in {count} of {self.repeats} repeats: {reason}"
            for scenario, detector, reason, count in self.failures.itertuples(index=False)
        ]

    @property
    def repeats(self) -> int:
        return int(self.runs["repeat"].nunique())

    def at_threshold(self, rule: Threshold) -> "Results":
        """Return the same fits under another rule, from the stored scores."""
        if (self.runs["threshold"] == str(rule)).all():
            return self
        store_folder = self.folder / self.record.store
        rerun = "run the suite into this folder again"
        if not (store_folder / FILE_NAME).is_file():
            raise ValueError(
                f"another threshold needs the scores, which {self.folder} lacks; {rerun}"
            )
        rows = []
        with Store(store_folder) as store:
            for run in self.runs.to_dict("records"):
                outcome = store.load(run["trial"]) or Failure(run["status"])
                if outcome == Failure(OK):
                    raise ValueError(f"{store.path} lacks some of this run's scores; {rerun}")
                if isinstance(outcome, Outcome) and is_rate(rule) and not outcome.holds_out:
                    raise ValueError(
                        f"a false-alarm rate must be set on rows that training never saw, but "
                        f"{run['detector']} trained on them all; run the suite with "
                        f"`occbench run SUITE --threshold {rule} --out DIR`"
                    )
                names = {name: run[name] for name in ("scenario", "detector", "repeat", "trial")}
                rows.append(names | run_row(outcome, rule))
        cells = [
            cell.model_copy(
                update={
                    "threshold": rule,
                    "searched": [p for p in cell.searched if p != "threshold"],
                }
            )
            for cell in self.record.cells
        ]
        record = self.record.model_copy(update={"cells": cells})
        return replace(self, record=record, runs=runs_frame(rows))


def run_row(outcome: Outcome | Failure, rule: Threshold) -> dict[str, Any]:
    if isinstance(outcome, Outcome) and not outcome.serves(rule):
        outcome = Failure("it has no boundary of its own, so the threshold cannot be 'native'")
    if isinstance(outcome, Failure):
        return {"status": outcome.reason, "threshold": str(rule), "warnings": ""}
    test, cut = outcome.test, outcome.calibration.cut(rule)
    held_out = len(outcome.calibration.held_out)
    shortfall = rate_shortfall(float(rule), held_out) if is_rate(rule) else None
    return measure(outcome, test, rule) | {
        "status": OK,
        "fit_seconds": round(outcome.fit_seconds, 4),
        "score_seconds": round(outcome.score_seconds, 4),
        "n_train": outcome.n_train,
        "n_test": len(test.normal) + len(test.anomalous),
        "n_test_normal": len(test.normal),
        "n_flagged": np.count_nonzero(test.normal < cut) + np.count_nonzero(test.anomalous < cut),
        "normal_duplicates": outcome.normal_duplicates,
        "anomalous_duplicates": outcome.anomalous_duplicates,
        "threshold": str(rule),
        "warnings": " ".join(filter(None, [outcome.warnings, shortfall])),
    }


def runs_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    runs = pd.DataFrame(rows, columns=COLUMNS)
    counts = [name for name in COLUMNS if name.startswith("n_") or name.endswith("_duplicates")]
    return runs.astype(
        dict.fromkeys(counts, "Int64") | dict.fromkeys(METRICS, float) | {"repeat": int}
    )


def histogram(outcome: Outcome | Failure, rule: Threshold) -> Histogram | None:
    if isinstance(outcome, Failure) or not outcome.serves(rule):
        return None
    classes, cut = (outcome.test.normal, outcome.test.anomalous), outcome.calibration.cut(rule)
    normal_ends, anomalous_ends = (np.quantile(scores, [0.01, 0.99]) for scores in classes)
    low, high = min(normal_ends[0], cut), max(normal_ends[1], cut)
    # Remote anomalies must not squeeze the normal rows into one bin.
    low = max(min(low, anomalous_ends[0]), low - 4 * (high - low)) if high > low else low - 1
    margin = 0.02 * (high - low)
    edges = np.linspace(low - margin, high + margin, HISTOGRAM_BINS + 1)
    normal, anomalous = (
        np.bincount(np.searchsorted(edges[1:-1], scores, "right"), minlength=HISTOGRAM_BINS)
        for scores in classes
    )
    return Histogram(
        low=edges[0], high=edges[-1], cut=cut, normal=normal.tolist(), anomalous=anomalous.tolist()
    )


def _number(text: str) -> float:
    return float(text or "nan")


def _one_cell_per_line(record: RunRecord) -> str:
    """Compact enough to commit, and still readable in a diff."""
    content = record.model_dump(mode="json")
    cells = ",\n".join(f"  {json.dumps(cell)}" for cell in content.pop("cells"))
    lines = [f" {json.dumps(key)}: {json.dumps(value)}," for key, value in content.items()]
    return "\n".join(["{", *lines, ' "cells": [', cells, " ]", "}", ""])
