"""What must hold of run.json, and of every row of runs.csv, with no scores to go by."""

import json
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.analysis.wording import some_of
from occbench.benchmarks.metrics import CEILINGS, from_rates, registered_metrics
from occbench.benchmarks.planning.detector_spec import DetectorSpec
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN, OK
from occbench.benchmarks.verifying.findings import Checked, Checks, Unchecked, trial_name

_SLACK = 1e-6
_COUNTED = "n_train", "n_test", "n_test_normal", "n_flagged"
_FROM_THE_SUITE = "seed", "metric", "selection", "max_train_rows"


def record_checks(results: Results) -> Checks:
    """The tables are built from run.json and refits from the suite in it, so the two must agree."""
    record, registered = results.record, registered_metrics()
    if record.suite and (fault := next(_departures(results, record.suite), None)):
        yield Checked(False, f"run.json {fault}")
    for name, metric in record.own_metrics.items():
        if name not in registered:
            yield Unchecked(f"the metric {name}: give its --plugin")
        elif registered[name].higher_is_better != metric.higher_is_better:
            yield Checked(False, f"run.json ranks by {name} the other way from its plug-in")
    if record.published:
        yield Unchecked("the published results, against their source", is_routine=True)
    if record.unavailable:
        yield Unchecked(f"{some_of(record.unavailable)}: the run left it out, for lack of data")


def row_checks(results: Results) -> Checks:
    origin = provenance.load(results.folder)
    may_have_gaps = not origin or "merged" in origin
    faults = (
        fault
        for config in results.record.configs
        for fault in _faults(results, config, results.runs_of(config), may_have_gaps)
    )
    fault = next(faults, None)
    yield Checked(not fault, f"runs.csv: {fault or 'the values in each row are consistent'}")
    if names := [f"{label} on {scenario}" for scenario, label in results.gaps]:
        yield Unchecked(f"{some_of(names)}: recorded as not run")


def _departures(results: Results, suite: dict[str, Any]) -> Iterator[str]:
    record = results.record
    for name in _FROM_THE_SUITE:
        if (value := getattr(record, name)) != suite.get(name):
            yield f"has {name} {value}, where its suite has {suite.get(name)}"
    if record.repeats != suite.get("repeats") and not suite.get("stop_within"):
        yield f"has {record.repeats} repeats, where its suite has {suite.get('repeats')}"
    levels = list(dict.fromkeys(suite.get("contamination", ())))
    if record.axes != ({"contamination": levels} if levels[1:] else {}) | suite["sweep"]:
        yield "has another sweep than its suite"
    for config in results.configs_run:
        spec = DetectorSpec.model_validate(suite["detectors"].get(config.label, {}))
        if config.is_developed_on != spec.is_developed_on(config.scenario):
            claim = f"{config.label} was developed on {config.scenario}"
            yield f"and its suite disagree on whether {claim}"
    found = {(c.scenario, c.label, json.dumps([*c.point.values()])) for c in record.configs}
    scenarios = [name for name in suite["scenarios"] if name not in record.unavailable]
    points = map(json.dumps, product(*record.axes.values()))
    for scenario, label, _ in sorted(found ^ set(product(scenarios, suite["detectors"], points))):
        yield f"and its suite disagree on whether {label} ran on {scenario}"


def _faults(
    results: Results, config: ConfigRecord, runs: pd.DataFrame, may_have_gaps: bool
) -> Iterator[str]:
    is_gap = runs["status"] == NOT_RUN
    if is_gap.any() and not (may_have_gaps and is_gap.all() and not config.histogram):
        yield f"{trial_name(runs[is_gap].iloc[0])} is marked as not run, but it ran"
    finished = runs[runs["status"] == OK]
    # A column that an earlier release or another merged run lacked is empty in every repeat.
    measured = [name for name in runs.columns if finished[name].notna().any()]
    mix = results.record.scenarios[config.scenario].mix
    for run in runs.to_dict("records"):
        if run["status"] != OK:
            if any(pd.notna(run[name]) for name in results.metrics):
                yield f"{trial_name(run)} is marked as failed, but has metrics"
            continue
        needed = [results.record.metric, *from_rates(0, 0, 1, 1), "roc_auc", *_COUNTED, *measured]
        if blank := [name for name in needed if pd.isna(run[name])]:
            yield f"{trial_name(run)} finished, but has no {blank[0]}"
        elif run["threshold"] != str(config.threshold):
            yield f"{trial_name(run)} has another threshold than in run.json"
        elif name := next(_impossible(run, mix), None):
            yield f"{trial_name(run)} has {name} {run[name]:.6g}, which the rest of it rules out"


def _impossible(run: dict[str, Any], mix: tuple[float, float] | None) -> Iterator[str]:
    """Every metric at a threshold follows from the confusion matrix, which also bounds the rest."""
    sizes = run["n_test_normal"], run["n_test"] - run["n_test_normal"]
    rates = {name: run[name] for name in ("false_alarm_rate", "detection_rate")}
    if min(sizes) < 1:
        yield "n_test"
    counts = np.multiply(sizes, list(rates.values()))
    for (name, rate), count, size in zip(rates.items(), counts, sizes, strict=True):
        if not 0 <= rate <= 1 or abs(count - round(count)) > _SLACK * size:
            yield name
    false_alarms, detections = rates.values()
    exact = from_rates(false_alarms, detections, *(mix or sizes))
    exact["n_flagged"] = counts.round().sum()
    bounds = {name: (value, value) for name, value in exact.items()}
    bounds |= {column: (exact[name], 1) for name, column in CEILINGS.items()}
    bounds["roc_auc"] = detections * (1 - false_alarms), 1 - false_alarms * (1 - detections)
    bounds |= {"average_precision": (0, 1), "n_train": (1, math.inf)}
    for name, (low, high) in bounds.items():
        if run[name] < low - _SLACK or run[name] > high + _SLACK:
            yield name
