"""Refit a folder's trials from its own record, and say whether each agrees."""

import random
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from occbench.benchmarks.metrics import METRICS, measure, registered_metrics, threshold_for
from occbench.benchmarks.outcome import Failure, Outcome
from occbench.benchmarks.planning.configurations import Configuration, expand
from occbench.benchmarks.planning.fingerprint import sources
from occbench.benchmarks.planning.suite import Suite, sweep_for
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.planning.trials import Trial
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.provenance import MACHINE
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.run_json import ConfigRecord
from occbench.benchmarks.records.runs_csv import NOT_RUN, OK, key_of, run_row
from occbench.benchmarks.running.runner import Runner, open_runner
from occbench.benchmarks.verifying import earlier_formats
from occbench.benchmarks.verifying.earlier_formats import as_format_1_counted
from occbench.benchmarks.verifying.findings import (
    DIFFERS,
    ROUNDING,
    SAME,
    UNCONFIRMED,
    Check,
    Checks,
    checked,
    unchecked,
)
from occbench.detectors.registry import detector_class, detectors_in
from occbench.detectors.third_party import is_third_party_path
from occbench.splitting.split import ScenarioFacts

FEWEST_FOR_A_SPREAD, MOST_FOR_A_SPREAD = 5, 20
_WHY_UNCONFIRMED = (
    "they differ as they might on another machine, by rounding errors that training has amplified "
    "or by running out of time or memory, or failing to load a detector"
)

SCORE_ROUNDING = 1e-4
"""A row this near the threshold, in standard deviations of normal scores, may fall either side."""
SPREADS = 3
_BY_THE_MACHINE = re.compile(
    r"^timed out|\bworker\b|MemoryError|out of memory|^the data set is unavailable"
    r"|ImportError|ModuleNotFoundError|UnpicklingError|Can't get attribute|cannot be imported"
)
"""Failures that another machine need not have: of time, memory, data, or loading a class."""
TrialCheck = dict[str, Any]


@dataclass(frozen=True)
class SampledTrial:
    recorded: ConfigRecord
    planned: Configuration
    repeat: int

    def trials(self, count: int) -> list[Trial]:
        return self.planned.trials(self.recorded.params, count)

    @property
    def trial(self) -> Trial:
        return self.trials(self.repeat + 1)[-1]


def refit(
    results: Results, count: int, rng: random.Random, suite: str | Path | None, jobs: int | None
) -> tuple[list[TrialCheck], list[Check]]:
    """Return a row for each refitted trial, and what else was found."""
    recorded = provenance.load(results.folder)
    reasons = [_why_not_refitted(config, results, recorded) for config in results.record.configs]
    configs = [each for each, why in zip(results.record.configs, reasons, strict=True) if not why]
    checks: list[Check] = [unchecked(why) for why in dict.fromkeys(reasons) if why]
    if not configs:
        return [], checks
    protocol = _protocol(results, configs, suite)
    names = [config.detector for config in configs]
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_runner(Path(scratch), names, protocol.time_limit, jobs, None) as runner,
    ):
        queue, count = _queue(results, configs, count, rng)
        sample, data, lacking = _sample(results, queue, count, protocol, runner)
        runner.complete([each.trial for each in sample], "Refitting")
        here = provenance.environment(data, runner.code_used)
        rounds_otherwise = not provenance.same_arithmetic(recorded, here)
        rows = [_verdict_row(results, each, runner, rounds_otherwise) for each in sample]
    checks += [unchecked(f"{name}: {error}") for name, error in lacking.items()]
    if suite is None:  # A suite that the user gives lacks the run's options.
        checks += [checked(False, text) for each in sample for text in _misstated(results, each)]
    if n_unconfirmed := sum(row["verdict"].startswith(UNCONFIRMED) for row in rows):
        checks.append(unchecked(f"{n_unconfirmed} {UNCONFIRMED} trial(s): {_WHY_UNCONFIRMED}"))
    return rows, [*checks, *(environment_checks(recorded, here) if sample else ())]


def _verdict_row(
    results: Results, drawn: SampledTrial, runner: Runner, rounds_otherwise: bool
) -> TrialCheck:
    outcome = runner.outcome(drawn.trial)
    row = compare_trial(results, drawn.recorded, drawn.repeat, outcome)
    if not (rounds_otherwise and row["verdict"] == DIFFERS and isinstance(outcome, Outcome)):
        return row
    # Gradient descent can amplify rounding errors until they matter as much as the seed does. So
    # can a network's features, since the rows' values decide which of them set the threshold.
    is_descent = outcome.loss_curve or "torch" in sources(drawn.trial.detector)[1]
    if not (is_descent or drawn.trial.facts.embedding):
        return row
    trials = drawn.trials(min(max(results.repeats, FEWEST_FOR_A_SPREAD), MOST_FOR_A_SPREAD))
    runner.complete(trials, f"Measuring the spread of {drawn.recorded.label}")
    repeats = list(map(runner.outcome, trials))
    return compare_trial(results, drawn.recorded, drawn.repeat, outcome, repeats)


def _misstated(results: Results, drawn: SampledTrial) -> Iterator[str]:
    """What the tables' notes say of a configuration must be what was refitted."""
    config, planned = drawn.recorded, drawn.planned
    scenario = results.record.scenarios[config.scenario]
    holds = {
        "detector": config.detector == planned.detector,
        "threshold": config.threshold in planned.rules,
        "parameters": config.params in planned.candidates,
        "number of candidates": config.n_candidates == len(planned.candidates),
        "split": scenario.split == planned.split.kind,
        "train_fraction": scenario.train_fraction == planned.split.train_fraction,
        "mix": scenario.mix == planned.mix,
        "subjects": scenario.subjects == planned.facts.subjects,
        # Another machine may round a few rows together, or apart.
        "copies": np.allclose(scenario.copies, planned.facts.copies, rtol=0.01),
    }
    # Intervals rest on these counts, so a record that gives intervals may not leave them out.
    excused = scenario.unrecorded if config.jackknife is None else set()
    for name in (name for name, is_so in holds.items() if not (is_so or name in excused)):
        subject = f"the {name} of {config.label} on {config.scenario}"
        yield f"run.json: {subject} cannot come from its suite"


def _why_not_refitted(
    config: ConfigRecord, results: Results, recorded: dict[str, Any]
) -> str | None:
    """Say why a configuration cannot be refitted here, if it cannot."""
    for name in detectors_in(config.detector, config.params, recorded.get("files", {})):
        try:
            detector_class(name)
        except ValueError as error:
            advice = f"give its --plugin ({str(error).partition(';')[0]})"
            return f"{config.label}: {error if is_third_party_path(name) else advice}"
    return earlier_formats.why_not_refitted(results.record, config)


def _protocol(results: Results, configs: list[ConfigRecord], given: str | Path | None) -> Suite:
    """The suite, with the record's settings, and only the detectors that can run here."""
    record = results.record
    if record.metric not in METRICS | registered_metrics():
        raise ValueError(f"the metric {record.metric} needs its plug-in; give --plugin")
    labels = list(dict.fromkeys(config.label for config in configs))
    if given is not None:
        whole, scenarios = load_suite(given), list(record.scenarios)
        return whole.with_options(detectors=labels, scenarios=scenarios, seed=record.seed)
    if record.suite is None:
        raise ValueError(f"{results.folder} does not record its suite; give it with --suite")
    sweep = sweep_for(labels, record.suite["sweep"])
    detectors = {label: record.suite["detectors"][label] for label in labels}
    changes = {"detectors": detectors, "sweep": sweep, "reference": None}
    return load_suite(record.suite | changes, results.folder)


def _queue(
    results: Results, configs: list[ConfigRecord], count: int, rng: random.Random
) -> tuple[list[tuple[ConfigRecord, int]], int]:
    """Put the trials in the order of drawing, and say how many to draw.

    Marking a trial as failed would hide it, so each way in which a detector failed comes first,
    on top of ``count``. The rest are from each detector in turn.
    """
    failures: dict[tuple[str, str], tuple[ConfigRecord, int]] = {}
    by_label: dict[str, list[tuple[ConfigRecord, int]]] = {}
    trials = [
        (config, repeat, status)
        for config in configs
        for repeat, status in results.runs_of(config)[["repeat", "status"]].itertuples(index=False)
        if status != NOT_RUN
    ]
    for config, repeat, status in rng.sample(trials, len(trials)):
        if status != OK and (config.label, status) not in failures and len(failures) < count:
            failures[config.label, status] = config, repeat
        else:
            by_label.setdefault(config.label, []).append((config, repeat))
    in_turns = filter(None, chain.from_iterable(zip_longest(*by_label.values())))
    return [*failures.values(), *in_turns], len(failures) + count


def _sample(
    results: Results,
    queue: list[tuple[ConfigRecord, int]],
    count: int,
    suite: Suite,
    runner: Runner,
) -> tuple[list[SampledTrial], dict[str, ScenarioFacts], dict[str, str]]:
    """Take the first trials whose data can be had. Also return that data, and why any was not."""
    sample, data, lacking, planned = [], {}, {}, {}
    for config, repeat in queue:
        if (name := config.scenario) in lacking:
            continue
        try:
            if name not in data:
                data[name] = runner.staging.facts(suite.scenario(name).with_steps(None))
            if (key := (name, config.label)) not in planned:
                detectors = {config.label: suite.detectors[config.label]}
                alone = suite.model_copy(update={"detectors": detectors})
                planned[key] = expand(alone, {name: data[name]}, "cpu", runner.staging.facts)
        except ValueError as error:
            lacking[name] = str(error)
            continue
        sample.append(SampledTrial(config, _as_recorded(planned[key], results, config), repeat))
        if len(sample) == count:
            break
    return sample, data, lacking


def _as_recorded(
    planned: list[Configuration], results: Results, recorded: ConfigRecord
) -> Configuration:
    """Take the configuration at the recorded point, with the split that the run used."""
    config = next((c for c in planned if c.point.items() <= recorded.point.items()), None)
    if config is None:
        raise ValueError(f"the suite's sweep is not that of {results.folder}")
    split = replace(config.split, validation=results.record.validation)
    if results.record.suite is None:
        return replace(config, split=earlier_formats.format_1_split(split, recorded))
    return replace(config, split=replace(split, holds_out=recorded.holds_out))


def environment_checks(then: dict[str, Any], now: dict[str, Any]) -> Checks:
    if not then:
        yield unchecked("the data, code and versions: provenance.json is missing or damaged")
        return
    # Another machine or version may explain a difference, but is no failure in itself.
    yield from (replace(each, label=each.label.lower()) for each in _compared(then, now))


def _compared(then: dict[str, Any], now: dict[str, Any]) -> Checks:
    changed = [name for name, facts in now["data"].items() if then["data"].get(name) != facts]
    yield checked(not changed, f"the rows of {', '.join(changed or now['data'])}")

    recorded_plugins = {plugin["sha256"] for plugin in then.get("plugins", ())}
    for plugin in now["plugins"] if "plugins" in then else ():
        yield checked(plugin["sha256"] in recorded_plugins, f"the plug-in {plugin['file']}")
    for detector, files in now["files"].items() if "files" in then else ():
        recorded = then["files"].get(detector, files)
        changed = [name for name, content in files.items() if recorded.get(name) != content]
        yield checked(not changed, f"{detector}'s files: {', '.join(changed or files)}")

    before, after = (r.get("versions", {}) | r.get("other_libraries", {}) for r in (then, now))
    yield _changes("the versions of Python and the libraries", before, after)
    yield _changes("occbench's code", {"commit": then.get("commit")}, now)
    hardware = {part: now["hardware"][part] for part in MACHINE}
    yield _changes("the hardware", then["hardware"], hardware)


def _changes(subject: str, then: dict[str, Any], now: dict[str, Any]) -> Check:
    changes = [f"{k} was {v}, and is {now[k]}" for k, v in then.items() if now.get(k, v) != v]
    return checked(not changes, ": ".join(filter(None, [subject, "; ".join(changes)])))


def paired_values(run: TrialCheck, now: TrialCheck) -> dict[str, tuple[float, float]]:
    """Pair each number in a recorded row with the same trial's, measured again."""
    now = as_format_1_counted(now) if pd.isna(run["n_calibration"]) else now
    numbers = (name for name, value in now.items() if pd.notna(value) and type(value) is not str)
    return {name: (run[name], now[name]) for name in numbers if pd.notna(run.get(name))}


def compare_trial(
    results: Results,
    config: ConfigRecord,
    repeat: int,
    outcome: Outcome | Failure,
    repeats: list[Outcome | Failure] | None = None,
) -> TrialCheck:
    """Compare every value of one trial. Given more refitted ``repeats``, allow for their spread."""
    metric, mix = results.record.metric, results.record.scenarios[config.scenario].mix
    runs = results.runs_of(config).set_index("repeat")
    then, now = runs.loc[repeat].to_dict(), run_row(outcome, config.threshold, metric, mix)

    def row(name: str, verdict: str) -> TrialCheck:
        values = {"figure": name, "recorded": then[name], "refitted": now.get(name, np.nan)}
        return key_of(config) | {"repeat": repeat} | values | {"verdict": verdict}

    was_stopped, is_stopped = (bool(_BY_THE_MACHINE.search(r["status"])) for r in (then, now))
    if is_stopped and not was_stopped:
        return row(metric, f"{UNCONFIRMED}: {now['status']}")
    if then["status"] != OK:
        if now["status"] != OK:
            return row(metric, SAME)
        if was_stopped:
            return row(metric, UNCONFIRMED)
        return row(metric, f"{DIFFERS}: it is marked as failed, but finishes")
    if not isinstance(outcome, Outcome) or now["status"] != OK:
        return row(metric, f"{DIFFERS}: {now['status']}")
    if pd.isna(then[metric]):
        return row(metric, DIFFERS)

    test, pairs = outcome.test, paired_values(then, now)
    threshold = threshold_for(outcome, test, config.threshold, metric, mix)
    nudge = SCORE_ROUNDING * np.std(test.normal)
    nearby = [measure(outcome, test, threshold + step, mix) for step in (-nudge, nudge)]
    others = pd.DataFrame([run_row(each, config.threshold, metric, mix) for each in repeats or ()])

    def verdict(name: str) -> str:
        recorded, refitted = pairs[name]
        if np.isclose(recorded, refitted, rtol=1e-9, atol=1e-9):
            return SAME
        if name.startswith("n_") or name.endswith("_duplicates"):
            return DIFFERS
        possible = [refitted, *(each.get(name, refitted) for each in nearby)]
        slack = provenance.ROUNDING * max(1, abs(refitted))
        if min(possible) - slack <= recorded <= max(possible) + slack:
            return ROUNDING
        is_near = name in others and _is_within_spread(runs[name], others[name], repeat, refitted)
        return UNCONFIRMED if is_near else DIFFERS

    # Times vary, and n_flagged follows from the rates, which `row_checks` confirms.
    names = [name for name in pairs if not name.endswith("_seconds") and name != "n_flagged"]
    order = SAME, ROUNDING, UNCONFIRMED, DIFFERS
    worst = max(names, key=lambda name: (order.index(verdict(name)), name == metric))
    return row(worst, verdict(worst))


def _is_within_spread(recorded: pd.Series, refits: pd.Series, repeat: int, refit: float) -> bool:
    """Whether this repeat, and the mean of them all, differ no more than another seed might."""
    room = SPREADS * np.sqrt(2) * refits.std()  # Of a difference between two draws.
    gaps = (recorded - refits).dropna()
    is_near = abs(recorded[repeat] - refit) <= room
    return bool(is_near and abs(gaps.mean()) <= room / np.sqrt(len(gaps)))
