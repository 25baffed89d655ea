"""Measure every row of runs.csv again, from the raw scores in the folder's store."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from occbench.benchmarks.metrics import METRICS, all_metrics
from occbench.benchmarks.outcome import Outcome
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord, RunRecord
from occbench.benchmarks.records.runs_csv import OK, run_row
from occbench.benchmarks.statistics.jackknife import Jackknife
from occbench.benchmarks.verifying.agreement import paired_values
from occbench.benchmarks.verifying.findings import Checked, Checks, Unchecked, trial_name


def store_checks(results: Results) -> Checks:
    if (store := results.open_store()) is None:
        text = "the times, the jackknife behind intervals, and the trials that were not refitted"
        yield Unchecked(f"{text}: there is no store", is_routine=True)
        tested = {config.label for config in results.record.configs if config.jackknife}
        if len(results.record.scenarios) == 1 < len(tested):
            yield Unchecked("the tests, which on one scenario rest on that jackknife")
        return
    record, n_checked, n_retimed = results.record, 0, 0
    has_its_fits = provenance.is_of(results, "fits")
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
                    yield Checked(False, f"runs.csv: {trial_name(run)} {fault}")
                    return
                n_checked += run["status"] == OK
                outcomes.append(outcome)
            if len(outcomes) == record.repeats and (name := _misrecorded(record, config, outcomes)):
                where = f"{config.label} on {config.scenario}"
                yield Checked(False, f"run.json: the store gives {where} another {name}")
                return
    if n_checked:
        yield Checked(True, f"runs.csv: {n_checked:,} rows follow from the store's scores")
    if n_absent := len(results.finished) - n_checked:
        yield Unchecked(f"the scores of {n_absent:,} rows of runs.csv: the store lacks those fits")
    if n_retimed:
        yield Unchecked(f"score_seconds in {n_retimed:,} rows of runs.csv: the store has others")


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
