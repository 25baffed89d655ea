"""Turn finished trials and searches into a run's results."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from occbench.benchmarks.metrics import registered_metrics, threshold_for
from occbench.benchmarks.outcome import Failure, Outcome, Scores
from occbench.benchmarks.planning.configurations import Configuration
from occbench.benchmarks.planning.sections import Params
from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord, Histogram, RunRecord, ScenarioRecord
from occbench.benchmarks.records.runs_csv import key_of, run_row
from occbench.benchmarks.running.hyperparameter_search import SearchState
from occbench.benchmarks.running.runner import Runner
from occbench.benchmarks.statistics.jackknife import Jackknife
from occbench.detectors.registry import COMMON_PARAMETERS, default_parameters, has_own_threshold

_COPIED = (
    *("name", "title", "description", "overrides", "metric", "reference", "seed", "stop_within"),
    *("max_train_rows", "axes", "selection", "families", "published"),
)

HISTOGRAM_BINS = 40
PERIODS = 20
FEWEST_IN_A_PERIOD = 20


def collected(
    suite: Suite,
    searches: list[SearchState],
    repeats: int,
    runner: Runner,
    *,
    out: Path,
    store: Path,
    unavailable: dict[str, str],
) -> Results:
    record = RunRecord(
        **{key: getattr(suite, key) for key in _COPIED},
        own_metrics=registered_metrics(),
        repeats=repeats,
        stopped_early=repeats < suite.repeats,
        contamination=0 if "contamination" in suite.axes else suite.contamination[0],
        validation=suite.validation_share(),
        store=Path(os.path.relpath(store.resolve(), out.resolve())).as_posix(),
        unavailable=list(unavailable),
        suite=suite.as_recorded(out),
        scenarios={each.config.scenario: _scenario_record(each.config, suite) for each in searches},
    )
    rows, candidates = [], []
    for search in searches:
        config, winner = search.config, search.winner
        trials = config.trials(winner.params, repeats)
        outcomes = list(map(runner.outcome, trials))
        record.configs.append(_config_record(search, suite, outcomes))
        candidates += [key_of(config) | judged for judged in search.judged]
        for repeat, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True)):
            measured = run_row(outcome, winner.rule, suite.metric, config.mix)
            rows.append(key_of(config) | {"repeat": repeat, "trial": runner.key(trial)} | measured)
    return replace(Results.from_rows(out, record, rows, candidates), advice=unavailable)


def _scenario_record(config: Configuration, suite: Suite) -> ScenarioRecord:
    return ScenarioRecord(
        split=config.split.kind,
        dependence=config.split.dependence,
        train_fraction=config.split.train_fraction,
        contamination=suite.scenarios[config.scenario].contamination,
        mix=config.mix,
        columns=list(config.facts.column_names),
        schema=config.facts.schema,
        drifting=list(config.facts.drifting),
        subjects=config.facts.subjects,
        copies=config.facts.copies,
    )


def _config_record(
    search: SearchState, suite: Suite, outcomes: list[Outcome | Failure]
) -> ConfigRecord:
    config, winner, metric = search.config, search.winner, suite.metric
    first, summaries, n_choosing = outcomes[0], {}, None
    if isinstance(first, Outcome) and first.serves(winner.rule):
        threshold = threshold_for(first, first.test, winner.rule, metric, config.mix)
        summaries = _summaries(first, threshold, config.split.dependence)
        if search.history:
            n_choosing = len(first.selection_scores(suite.selection).anomalous)
    shares = [
        round(o.normal_share, 4) for o in outcomes if isinstance(o, Outcome) and o.normal_share
    ]
    return ConfigRecord(
        scenario=config.scenario,
        point=config.point,
        label=config.label,
        detector=config.detector,
        params=winner.params,
        all_params=_over_defaults(config.detector, config.supplied | winner.params),
        prepare=[*filter(None, [config.facts.embedding]), *config.recipe.resolved_steps],
        threshold=winner.rule,
        holds_out=config.split.holds_out,
        normal_share=min(shares, default=None),
        searched=config.searched + (["threshold"] if len(config.rules) > 1 else []),
        search_history=search.history,
        search_failures=list(search.failures),
        n_candidates=len(config.candidates),
        n_choosing_anomalies=n_choosing,
        selection_variances=search.selection_variances,
        is_developed_on=suite.detectors[config.label].is_developed_on(config.scenario),
        is_transductive=any(isinstance(o, Outcome) and o.is_transductive for o in outcomes),
        jackknife=Jackknife.of(outcomes, winner.rule, metric, config.mix, config.split.kind),
        note=config.note,
        **summaries,
    )


def _over_defaults(detector: str, params: Params) -> Params:
    defaults = default_parameters(detector)
    # The run sets these, unless the method has a threshold of its own.
    ours = COMMON_PARAMETERS[1:] if has_own_threshold(detector) else COMMON_PARAMETERS
    known = {name: value for name, value in defaults.items() if name not in ours} | params
    text = json.dumps(known, default=lambda value: getattr(value, "__name__", None) or repr(value))
    return json.loads(text, parse_constant=str)


def _summaries(outcome: Outcome, threshold: float, dependence: str) -> dict[str, Any]:
    """Return the fields of a `ConfigRecord` that describe its first repeat."""
    normal = outcome.test.normal
    periods = min(PERIODS, len(normal) // FEWEST_IN_A_PERIOD) if dependence == "ordered" else 0
    runs = np.array_split(normal < threshold, periods) if periods > 1 else []
    return {
        "histogram": _histogram(outcome.test, threshold),
        "loss_curve": [float(f"{loss:.5g}") for loss in outcome.loss_curve if np.isfinite(loss)],
        "false_alarms_over_time": [round(float(run.mean()), 4) for run in runs],
    }


def _histogram(test: Scores, threshold: float) -> Histogram:
    classes = test.normal, test.anomalous
    normal_ends, anomalous_ends = (np.quantile(scores, [0.01, 0.99]) for scores in classes)
    low, high = min(normal_ends[0], threshold), max(normal_ends[1], threshold)
    # Remote anomalies must not squeeze the normal rows into one bin.
    low = max(min(low, anomalous_ends[0]), low - 4 * (high - low)) if high > low else low - 1
    margin = 0.02 * (high - low)
    edges = np.linspace(low - margin, high + margin, HISTOGRAM_BINS + 1)
    normal, anomalous = (
        np.bincount(np.searchsorted(edges[1:-1], scores, "right"), minlength=HISTOGRAM_BINS)
        for scores in classes
    )
    return Histogram(
        low=edges[0],
        high=edges[-1],
        cut=threshold,
        normal=normal.tolist(),
        anomalous=anomalous.tolist(),
    )
