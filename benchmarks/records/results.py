"""A results folder: runs.csv has a row for each repeat, and run.json says what was run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import METRICS, Metric, registered_metrics, threshold_for
from occbench.benchmarks.outcome import Failure, Outcome
from occbench.benchmarks.planning.changes import Change
from occbench.benchmarks.planning.suite import Point, Suite
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.records import migrations, runs_csv
from occbench.benchmarks.records.outputs import CANDIDATES, write_outputs
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN, OK, in_columns, rows_of, run_row
from occbench.benchmarks.records.store import FILE_NAME, Store
from occbench.benchmarks.statistics.jackknife import Jackknife
from occbench.common.lists import names_by_reason
from occbench.common.spreadsheets import csv_text
from occbench.common.wording import check_name
from occbench.detectors.thresholds import LABELLED_RULES, NAMED_RULES, Threshold, is_rate


def read_record(
    folder: Path, cells: pd.DataFrame | None = None
) -> tuple[RunRecord, dict[str, Any]]:
    """Return a folder's record, and its content as it was saved."""
    try:
        saved = json.loads((folder / "run.json").read_bytes())
        content = migrations.migrated_record(saved, cells)
        if content["cells"]:
            return RunRecord.model_validate(content), saved
    except (ValueError, KeyError, TypeError, IndexError, AttributeError):
        pass
    raise ValueError(f"{folder / 'run.json'} is damaged, or is not this occbench's")


@dataclass(frozen=True, eq=False)
class Results:
    """What a results folder holds."""

    folder: Path
    record: RunRecord
    runs: pd.DataFrame
    candidates: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Every candidate of every search, with its metric in each round that it reached."""
    advice: dict[str, str] = field(default_factory=dict)
    """How to get each unavailable scenario. It names local paths, so it is never saved."""

    @classmethod
    def of(cls, run: "Self | str | Path") -> Self:
        """Take results as they are, or else read their folder."""
        return cls.load(run) if isinstance(run, str | PathLike) else run

    @classmethod
    def load(cls, folder: "Results | str | Path") -> Self:
        """Read a folder that any release wrote. Given `Results`, read theirs again."""
        folder = folder.folder if isinstance(folder, Results) else Path(folder)
        path = folder / "runs.csv"
        if not path.is_file():
            raise ValueError(f"{folder} has no runs.csv; give the folder that a run wrote")
        cells = runs_csv.read_cells(path)
        record, saved = read_record(folder, cells)
        try:
            cells = migrations.migrated_runs(cells, saved)
        except KeyError as column:
            raise ValueError(f"{path} has no column {column.args[0]}") from None
        runs = runs_csv.parsed(cells, record, path)
        return cls(folder, record, runs, runs_csv.read_candidates(folder / CANDIDATES, record))

    @classmethod
    def from_rows(cls, folder: Path, record: RunRecord, runs: list, candidates: list) -> Self:
        judged = pd.DataFrame(candidates).astype({"rows": "Int64"} if candidates else {})
        return cls(folder, record, runs_csv.runs_frame(runs, record), judged)

    def save(self) -> bool:
        """Return whether the folder held anything else before."""
        texts: dict[str, str | None] = {
            "run.json": self.record.as_text(),
            "runs.csv": csv_text(self.runs),
            CANDIDATES: csv_text(self.candidates) if len(self.candidates) else None,
        }
        return write_outputs(self.folder, texts)

    @property
    def metrics(self) -> dict[str, Metric]:
        return METRICS | self.record.own_metrics

    @property
    def repeats(self) -> int:
        return self.record.repeats

    @property
    def points(self) -> list[Point]:
        """The points of the sweep. A run without one has a single, empty point."""
        distinct = {json.dumps(config.point): config.point for config in self.record.configs}
        return list(distinct.values()) or [{}]

    def at(self, point: Point) -> Self:
        """Return the part of a sweep where some or all of its axes have these values."""
        chosen = pd.Series(True, index=self.runs.index)
        for axis, value in in_columns(point).items():
            chosen &= self.runs[axis] == value
        configs = [c for c in self.record.configs if all(c.point[a] == v for a, v in point.items())]
        record = self.record.model_copy(update={"configs": configs})
        return replace(self, record=record, runs=self.runs[chosen].reset_index(drop=True))

    def runs_of(self, config: ConfigRecord) -> pd.DataFrame:
        return rows_of(self.runs, config)

    def candidates_of(self, config: ConfigRecord) -> pd.DataFrame:
        return rows_of(self.candidates, config)

    @property
    def finished(self) -> pd.DataFrame:
        """The rows of ``runs`` whose trials finished."""
        return self.runs[self.runs["status"] == OK]

    @property
    def gaps(self) -> list[tuple[str, str]]:
        """In a merged folder, each scenario and detector that none of its parts ran."""
        is_gap = self.runs["status"].to_numpy() == NOT_RUN
        names = (self.runs[key].to_numpy()[is_gap] for key in ("scenario", "detector"))
        return list(dict.fromkeys(zip(*names, strict=True)))

    @property
    def configs_run(self) -> list[ConfigRecord]:
        gaps = set(self.gaps)
        return [each for each in self.record.configs if (each.scenario, each.label) not in gaps]

    def open_store(self) -> Store | None:
        path = self.folder / self.record.store / FILE_NAME
        return Store(path.parent) if path.is_file() and path.stat().st_size else None

    def suite(self) -> Suite:
        """Return the suite as it ran. Its plug-ins must be loaded."""
        if self.record.suite is None:
            raise ValueError(f"{self.folder} was written before folders recorded their suite")
        return load_suite(self.record.suite, self.folder)

    @property
    def failures(self) -> pd.DataFrame:
        """The failed trials, counted by scenario, detector and reason."""
        failed = self.runs[~self.runs["status"].isin([OK, NOT_RUN])]
        counts = failed.groupby(["scenario", "detector", "status"], sort=False).size()
        return counts.reset_index(name="count")

    def problems(self) -> list[str]:
        """Say what is missing from these results, if anything."""
        reasons = {
            name: self.advice.get(name, "it could not be had") for name in self.record.unavailable
        }
        lines = [
            f"the data for {names} is unavailable: {why}"
            for why, names in names_by_reason(reasons).items()
        ]
        total = self.repeats * len(self.points)
        return lines + [
            f"{detector} failed on {scenario} in {count} of {total} repeats: {reason}"
            for scenario, detector, reason, count in self.failures.itertuples(index=False)
        ]

    def scores(
        self, scenario: str | None = None, detector: str | None = None, repeat: int | None = None
    ) -> pd.DataFrame:
        """Return the label, the raw score and the verdict of each test row of each finished trial.

        A higher ``anomaly_score`` is more anomalous. Within a split, ``row`` is the same row for
        every detector.
        """
        runs = self.finished
        filters = {"scenario": scenario, "detector": detector, "repeat": repeat}
        for column, wanted in filters.items():
            if wanted is not None:
                check_name(column, str(wanted), list(map(str, runs[column].unique())))
                runs = runs[runs[column] == wanted]
        if runs.empty:
            raise ValueError(f"no trial in {self.folder} finished, so it has no scores")
        frames = []
        for run, outcome in self._outcomes(runs, "the raw scores need the store"):
            assert isinstance(outcome, Outcome)
            test, mix = outcome.test, self.record.scenarios[run["scenario"]].mix
            rule, joined = _rule(run["threshold"]), test.joined
            is_flagged = joined < threshold_for(outcome, test, rule, self.record.metric, mix)
            rows = np.arange(len(joined))
            found = {"row": rows, "is_anomalous": (rows >= len(test.normal)).astype(np.int8)}
            found |= {"anomaly_score": 0 - joined, "is_flagged": is_flagged.astype(np.int8)}
            frames.append(pd.DataFrame(self._names(run) | found))
        return pd.concat(frames, ignore_index=True)

    def at_threshold(self, rule: Threshold) -> Self:
        """Return the same fits under another rule, from the stored scores."""
        if (self.runs["threshold"] == str(rule)).all():
            return self
        known = {n: m for n, m in self.record.own_metrics.items() if n in registered_metrics()}
        if (metric := self.record.metric) not in METRICS | known:
            raise ValueError(f"the metric {metric} needs its plug-in; give --plugin")
        rows, configs = [], []
        for config in self.record.configs:
            scenario, outcomes = self.record.scenarios[config.scenario], []
            need = "another threshold needs the scores"
            for run, outcome in self._outcomes(self.runs_of(config), need):
                if isinstance(outcome, Outcome) and is_rate(rule) and not outcome.holds_out:
                    raise ValueError(
                        f"a false-alarm rate must be set on rows that training never saw, but "
                        f"{run['detector']} trained on them all; run the suite with "
                        f"`occbench run SUITE --threshold {rule} --out DIR`"
                    )
                measured = run_row(outcome, rule, metric, scenario.mix)
                rows.append(self._names(run) | {"trial": run["trial"]} | measured)
                outcomes.append(outcome)
            changes = {
                "threshold": rule,
                "searched": [name for name in config.searched if name != "threshold"],
                "jackknife": Jackknife.of(outcomes, rule, metric, scenario.mix, scenario.split),
            }
            configs.append(config.model_copy(update=changes))
        overrides = [c for c in self.record.overrides if not c.text.startswith("threshold=")]
        overrides.append(Change(text=f"threshold={rule}"))
        update = {"configs": configs, "own_metrics": known, "overrides": overrides}
        record = self.record.model_copy(update=update | {"description": ""})
        return replace(self, record=record, runs=runs_csv.runs_frame(rows, record))

    def _names(self, run: dict[str, Any]) -> dict[str, Any]:
        return {name: run[name] for name in (*self.record.key_columns, "repeat")}

    def _outcomes(
        self, runs: pd.DataFrame, need: str
    ) -> Iterator[tuple[dict[str, Any], Outcome | Failure]]:
        rerun = "run the suite into this folder again"
        if (store := self.open_store()) is None:
            raise ValueError(f"{need}, which {self.folder} lacks; {rerun}")
        with store:
            for run in runs.to_dict("records"):
                outcome = store.load(run["trial"]) or Failure(run["status"])
                if outcome == Failure(OK):
                    raise ValueError(f"{store.path} lacks some of this run's scores; {rerun}")
                yield run, outcome


def _rule(text: str) -> Threshold:
    return text if text in (*NAMED_RULES, *LABELLED_RULES) else float(text)
