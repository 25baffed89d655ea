"""What must hold of run.json, runs.csv and candidates.csv, among themselves and by any store."""

import json
import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import (
    CEILINGS,
    METRICS,
    all_metrics,
    from_rates,
    registered_metrics,
)
from occbench.benchmarks.outcome import Outcome
from occbench.benchmarks.planning.detector_spec import DetectorSpec
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.outputs import CANDIDATES
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN, OK, run_row
from occbench.benchmarks.statistics.jackknife import Jackknife
from occbench.benchmarks.verifying.findings import Checks, checked, trial_name, unchecked
from occbench.benchmarks.verifying.refitting import paired_values
from occbench.common.wording import some_of

_SLACK = 1e-6
_COUNTED = "n_train", "n_test", "n_test_normal", "n_flagged"
_FROM_THE_SUITE = "seed", "metric", "selection", "max_train_rows"


def record_checks(results: Results) -> Checks:
    """The tables are built from run.json and refits from the suite in it, so the two must agree."""
    record, registered = results.record, registered_metrics()
    if record.suite and (fault := next(_suite_mismatches(results, record.suite), None)):
        yield checked(False, f"run.json {fault}")
    for name, metric in record.own_metrics.items():
        if name not in registered:
            yield unchecked(f"the metric {name}: give its --plugin")
        elif registered[name].higher_is_better != metric.higher_is_better:
            yield checked(False, f"run.json ranks by {name} the other way from its plug-in")
    if record.published:
        yield unchecked("the published results, against their source", is_routine=True)
    if record.unavailable:
        yield unchecked(f"{some_of(record.unavailable)}: the run left it out, for lack of data")


def row_checks(results: Results) -> Checks:
    origin = provenance.load(results.folder)
    may_have_gaps = not origin or "merged" in origin
    faults = (
        fault
        for config in results.record.configs
        for fault in _faults(results, config, results.runs_of(config), may_have_gaps)
    )
    fault = next(faults, None)
    yield checked(not fault, f"runs.csv: {fault or 'the values in each row are consistent'}")
    if names := [f"{label} on {scenario}" for scenario, label in results.gaps]:
        yield unchecked(f"{some_of(names)}: recorded as not run")


def _suite_mismatches(results: Results, suite: dict[str, Any]) -> Iterator[str]:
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
        elif name := next(_impossible_columns(run, mix), None):
            yield f"{trial_name(run)} has {name} {run[name]:.6g}, which the rest of it rules out"


def _impossible_columns(run: dict[str, Any], mix: tuple[float, float] | None) -> Iterator[str]:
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


def candidate_checks(results: Results) -> Checks:
    if results.candidates.empty:
        if any(config.search_history for config in results.record.configs):
            yield unchecked(f"the searches: there is no {CANDIDATES}")
        return
    fault = next(_candidate_faults(results), None)
    yield checked(not fault, f"{CANDIDATES} {fault or 'has the rounds and winners of run.json'}")
    yield unchecked("the candidates' own results: no search is repeated", is_routine=True)


def _candidate_faults(results: Results) -> Iterator[str]:
    n_seen = 0
    for config in results.record.configs:
        judged = results.candidates_of(config)
        n_seen += len(judged)
        # A merged run may have a part from before candidates were kept.
        if len(judged) or results.record.suite:
            for fault in _search_faults(results, config, judged):
                yield f"{fault} for {config.label} on {config.scenario}"
    if n_seen != len(results.candidates):
        yield "has searches that run.json lacks"
    if provenance.describes(results, "candidates") is False:
        yield f"is not the one that {provenance.FILE_NAME} records"


def _search_faults(results: Results, config: ConfigRecord, judged: pd.DataFrame) -> Iterator[str]:
    rounds = [rows.sort_values("place") for _, rows in judged.groupby("round")]
    sizes = [f"{len(rows)} × {rows['repeats'].iloc[0]}" for rows in rounds]
    if sizes != [" ".join(text.split()[:3]) for text in config.search_history]:
        yield "has other rounds than run.json"
    if not rounds:
        return
    last = rounds[-1]
    chosen = last.iloc[0]
    is_winner = json.loads(chosen["params"]).items() <= config.params.items()
    if not is_winner or chosen["threshold"] != str(config.threshold) or last["kept"].iloc[1:].any():
        yield "has another winner than run.json"
    sign = results.metrics[results.record.metric].sign
    if (sign * last["figure"] > sign * chosen["figure"]).any():
        yield "has a better candidate than the winner"


def store_checks(results: Results) -> Checks:
    if (store := results.open_store()) is None:
        text = "the times, the jackknife behind intervals, and the trials that were not refitted"
        yield unchecked(f"{text}: there is no store", is_routine=True)
        tested = {config.label for config in results.record.configs if config.jackknife}
        if len(results.record.scenarios) == 1 < len(tested):
            yield unchecked("the tests, which on one scenario rest on that jackknife")
        return
    record, n_checked, n_retimed = results.record, 0, 0
    has_its_fits = provenance.describes(results, "fits")
    with store:
        for config in record.configs:
            mix, outcomes = record.scenarios[config.scenario].mix, []
            for run in results.runs_of(config).to_dict("records"):
                if (outcome := store.load(run["trial"])) is None:
                    continue
                now = run_row(outcome, config.threshold, record.metric, mix)
                # A run that shares the store may have retried the trial since, or fitted it afresh.
                if has_its_fits and now.get("fit_seconds") != run["fit_seconds"]:
                    continue
                if has_its_fits:  # Two quick fits can take equally long.
                    n_retimed += now.pop("score_seconds") != run["score_seconds"]
                if fault := next(_differences(run, now, outcome), None):
                    yield checked(False, f"runs.csv: {trial_name(run)} {fault}")
                    return
                n_checked += run["status"] == OK
                outcomes.append(outcome)
            if len(outcomes) == record.repeats and (name := _misrecorded(record, config, outcomes)):
                where = f"{config.label} on {config.scenario}"
                yield checked(False, f"run.json: the store gives {where} another {name}")
                return
    if n_checked:
        yield checked(True, f"runs.csv: {n_checked:,} rows follow from the store's scores")
    if n_absent := len(results.finished) - n_checked:
        yield unchecked(f"the scores of {n_absent:,} rows of runs.csv: the store lacks those fits")
    if n_retimed:
        yield unchecked(f"score_seconds in {n_retimed:,} rows of runs.csv: the store has others")


def _misrecorded(record: RunRecord, config: ConfigRecord, outcomes: list[Outcome]) -> str | None:
    """Name a field of the configuration that its repeats' scores do not give."""
    if config.is_transductive != any(each.is_transductive for each in outcomes):
        return "is_transductive"
    scores = outcomes[0].selection_scores(record.selection)
    # Only an earlier release's trials have no blocks, and its records have neither field.
    if not outcomes[0].blocks:
        return "jackknife" if config.jackknife else None
    if config.search_history and config.n_choosing_anomalies != len(scores.anomalous):
        return "n_choosing_anomalies"
    scenario = record.scenarios[config.scenario]
    stored = Jackknife.of(outcomes, config.threshold, record.metric, scenario.mix, scenario.split)
    metrics = [name for name in all_metrics() if name in METRICS | record.own_metrics]
    if stored and config.jackknife:
        return None if stored.is_close(config.jackknife, metrics) else "jackknife"
    return "jackknife" if stored or config.jackknife else None


def _differences(run: dict[str, Any], now: dict[str, Any], outcome: Outcome) -> Iterator[str]:
    if (run["status"] == OK) != (now["status"] == OK):
        yield f"has the status {run['status']!r}, where the store gives {now['status']!r}"
    for name, (recorded, stored) in paired_values(run, now).items():
        if not np.isclose(recorded, stored, rtol=1e-9, atol=1e-9):
            yield f"has {name} {recorded:.6g}, where the store gives {stored:.6g}"
    if run["status"] == OK and outcome.warnings not in run["warnings"]:
        yield "lacks the warnings that the store has"
