"""Refit a sample of a folder's trials from its own record, and say what agrees."""

import random
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from occbench.benchmarks.analysis.agreement import (
    Verification,
    compared,
    provenance_findings,
    table_finding,
)
from occbench.benchmarks.metrics import METRICS, registered_metrics
from occbench.benchmarks.planning.cells import Cell, expand
from occbench.benchmarks.planning.fingerprint import sources
from occbench.benchmarks.planning.plan import Trial
from occbench.benchmarks.planning.suite import Suite
from occbench.benchmarks.planning.suite_file import load_suite
from occbench.benchmarks.records import provenance
from occbench.benchmarks.records.outcome import Outcome
from occbench.benchmarks.records.record import CellRecord
from occbench.benchmarks.records.results import Results
from occbench.benchmarks.records.runs import OK
from occbench.benchmarks.running.runner import Runner, open_runner
from occbench.benchmarks.splitting.facts import ScenarioFacts
from occbench.detectors.registry import detector_class, detectors_in, load_plugins

TRIALS = 10


def verify(
    folder: str | Path,
    *,
    trials: int = TRIALS,
    seed: int | None = None,
    plugins: Iterable[str | Path] = (),
    suite: str | Path | None = None,
    jobs: int | None = None,
) -> Verification:
    """Refit ``trials`` of a folder's trials with their recorded parameters, and compare.

    The arguments are those of ``occbench verify``. Nothing is written into the folder, and no
    plug-in runs but those given.
    """
    if trials < 1:
        raise ValueError(f"trials must be 1 or more, not {trials}")
    results = Results.load(folder)
    recorded = provenance.load(results.folder)
    load_plugins(plugins)
    skipped: dict[str, None] = {}
    cells = [cell for cell in results.record.cells if _can_run(cell, results, recorded, skipped)]
    if not cells:
        raise ValueError("\n  ".join([f"nothing in {folder} can be refitted.", *skipped]))
    protocol = _protocol(results, cells, suite)

    names = [cell.detector for cell in cells]
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_runner(Path(scratch), names, protocol.time_limit, jobs, None) as runner,
    ):
        sample, data = _sample(results, cells, protocol, runner, trials, seed, skipped)
        if not sample:
            raise ValueError("\n  ".join([f"nothing in {folder} can be refitted.", *skipped]))
        runner.complete([trial for _, _, trial in sample], "Refitting")
        here = provenance.described(data, runner.ingredients())
        is_elsewhere = _is_elsewhere(recorded, here)
        rows = []
        for cell, repeat, trial in sample:
            outcome = runner.outcome(trial)
            # Training by gradient descent can grow rounding into as much as another seed changes.
            descends = isinstance(outcome, Outcome) and bool(outcome.loss_curve)
            is_loose = is_elsewhere and (descends or "torch" in sources(trial.detector)[1])
            rows.append(compared(results, cell, repeat, outcome, is_loose))
    findings = [*table_finding(results), *provenance_findings(recorded, here)]
    return Verification(pd.DataFrame(rows), len(results.runs), findings, list(skipped))


def _can_run(
    cell: CellRecord, results: Results, recorded: dict[str, Any], skipped: dict[str, None]
) -> bool:
    record = results.record
    for name in detectors_in(cell.detector, cell.params, recorded.get("files", {})):
        try:
            detector_class(name)
        except ValueError as error:
            skipped[f"{cell.label}: give its --plugin ({str(error).partition(';')[0]})"] = None
            return False
    is_contaminated = cell.point.get("contamination", record.contamination)
    if record.suite is None and (is_contaminated or (record.max_train_rows and cell.holds_out)):
        why = "with contamination" if is_contaminated else "with both a limit on rows and a rate"
        skipped[f"Trials {why}: the release that wrote them drew other rows"] = None
        return False
    return True


def _protocol(results: Results, cells: list[CellRecord], given: str | Path | None) -> Suite:
    """The suite, with the record's settings, and only the detectors that can run here."""
    record = results.record
    if given is None and record.suite is None:
        raise ValueError(f"{results.folder} does not record its suite; give it with --suite")
    if record.metric not in METRICS | registered_metrics():
        raise ValueError(f"the metric {record.metric} needs its plug-in; give --plugin")
    labels = list(dict.fromkeys(cell.label for cell in cells))
    if given is not None:
        scenarios = list(record.scenarios)
        return load_suite(given).with_options(
            detectors=labels, scenarios=scenarios, seed=record.seed
        )
    assert record.suite is not None
    sweep = {
        axis: values
        for axis, values in record.suite["sweep"].items()
        if axis.rpartition(".")[0] in ("", *labels)
    }
    detectors = {label: record.suite["detectors"][label] for label in labels}
    changes = {"detectors": detectors, "sweep": sweep, "reference": None}
    return load_suite(record.suite | changes, results.folder)


def _sample(
    results: Results,
    cells: list[CellRecord],
    suite: Suite,
    runner: Runner,
    count: int,
    seed: int | None,
    skipped: dict[str, None],
) -> tuple[list[tuple[CellRecord, int, Trial]], dict[str, ScenarioFacts]]:
    """Draw finished trials, from each detector in turn, where their data can be had."""
    by_label: dict[str, list[tuple[CellRecord, int]]] = {}
    for cell in cells:
        runs = results.runs_of(cell)
        repeats = runs.loc[runs["status"] == OK, "repeat"]
        by_label.setdefault(cell.label, []).extend((cell, repeat) for repeat in repeats)
    rng = random.Random(seed)
    queues = [
        rng.sample(each, len(each)) for each in rng.sample([*by_label.values()], len(by_label))
    ]

    sample, data, lacking = [], {}, set()
    for cell, repeat in filter(None, chain.from_iterable(zip_longest(*queues))):
        if (name := cell.scenario) in lacking:
            continue
        try:
            if name not in data:
                data[name] = runner.describe(suite.scenario(name).with_steps(None))
            alone = suite.model_copy(
                update={"detectors": {cell.label: suite.detectors[cell.label]}}
            )
            planned = expand(alone, {name: data[name]}, "cpu", runner.describe)
        except ValueError as error:
            lacking.add(name)
            skipped[f"{name}: {error}"] = None
            continue
        trials = _as_recorded(planned, results, cell).trials(cell.params, repeat + 1)
        sample.append((cell, repeat, trials[repeat]))
        if len(sample) == count:
            break
    return sample, data


def _as_recorded(planned: list[Cell], results: Results, recorded: CellRecord) -> Cell:
    """Take the cell at the recorded point, and split as the run did, whatever options it had."""
    cell = next((c for c in planned if c.point.items() <= recorded.point.items()), None)
    if cell is None:
        raise ValueError(f"the suite's sweep is not that of {results.folder}")
    split = replace(cell.split, validation=results.record.validation, holds_out=recorded.holds_out)
    if results.record.suite is None:
        # It records only the rule that won, and its levels of contamination shared no rows.
        holds_out = recorded.holds_out or (
            "threshold" in recorded.searched and cell.split.holds_out
        )
        split = replace(split, holds_out=holds_out, most_contamination=0)
    return replace(cell, split=split)


def _is_elsewhere(recorded: dict[str, Any], here: dict[str, Any]) -> bool:
    """Whether anything that decides rounding differs."""
    then, now = recorded.get("hardware", {}), here["hardware"]
    versions = recorded.get("versions", {})
    return (
        any(then.get(part) != now[part] for part in ("processor", "system", "blas"))
        or then.get("device") != "cpu"
        or any(versions.get(name, version) != version for name, version in here["versions"].items())
    )
